"""Fitting a score to labelled regions, and a null to that score."""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
from scipy import optimize, special, stats

from homsearch.stats.calibration import Curve, Features

# Minus the logarithms of the p-values at which a score should find most: from the first false hit in a
# proteome to a sure hit in Swiss-Prot.
DEPTHS = np.array([8, 11, 14, 17])
TIP = 20  # The tip of a tail is its highest one in so many.
TAIL_SIZE = 600  # The highest scores of a null, to which its Weibull tail is fitted.
LAST_SEEN = 2  # The rank of the highest score that a tail is trusted up to.
BRIDGE = 2.0  # At a rate this far below the last that a sample shows, a search misses few.
SHAPES = (0.5, 1.0)  # The tail is read far beyond the sample, so it may not be lighter than exponential.


def _tail_size(count: int) -> int:
    return max(1, min(TAIL_SIZE, count // 4))


def _rough_evidence(scores: np.ndarray, unrelated: np.ndarray, pairs: float) -> np.ndarray:
    """Under an exponential tail, whose mean past any point lies one nat of evidence beyond that point."""
    size = _tail_size(len(unrelated))
    tip = max(1, size // TIP)
    highest = -np.partition(-unrelated, [tip - 1, size - 1])
    tip_mean, tail_mean = highest[:tip].mean(), highest[:size].mean()
    slope = np.log(size / tip) / (tip_mean - tail_mean + 1e-9)
    return np.log(pairs / tip) + 1 + slope * (scores - tip_mean)


def fit_weights(
    related: Features,
    shares: np.ndarray,
    pairs: np.ndarray,
    searches: Sequence[tuple[Features, float]],
    directions: Mapping[str, int],
) -> dict[str, float]:
    """The weighted sum of measurements that makes the most related regions significant.

    Each related region counts for its share, and has its `pairs` of domains. Each search gives its unrelated
    regions, and the pairs that it tried. Logistic regression would fit the bulk of those, whereas only their
    highest scores decide what is significant. A weight keeps the sign of its direction, unless that is 0.
    """
    names = [name for name in directions if searches[0][0][name].std() > 0]
    spread = np.array([searches[0][0][name].std() for name in names])
    true, *false = (
        np.stack([regions[name] for name in names], 1) / spread
        for regions in (related, *(regions for regions, _ in searches))
    )
    beyond = np.log(pairs)[:, None] + DEPTHS

    def missed(weights: np.ndarray) -> float:
        scores = true @ weights
        tails = (
            _rough_evidence(scores, rows @ weights, n) for rows, (_, n) in zip(false, searches, strict=True)
        )
        share = np.average(special.expit(beyond - reduce(np.minimum, tails)[:, None]).mean(1), weights=shares)
        return share + (weights @ weights - 1) ** 2  # The scale makes no difference, so it is held near 1.

    signs = np.array([directions[name] for name in names])
    start = np.where(signs > 0, 1, 0.3 * signs)
    bounds = [(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in signs]
    found = optimize.minimize(missed, start / np.linalg.norm(start), method="SLSQP", bounds=bounds, tol=1e-7)
    weights = np.round(found.x, 3) / spread
    # Scores rise about as evidence does.
    unit = np.ptp(_rough_evidence(np.arange(2), false[0] @ found.x, 1))
    return dict(zip(names, (unit * weights).tolist(), strict=True))


def tail_rates(scores: np.ndarray, pairs: float, grid: np.ndarray) -> np.ndarray:
    """The logarithm of the rate of each score of `grid` or more: as observed, and then a Weibull tail.

    `scores` are the best of unrelated proteins that count as so many `pairs` of domains.
    """
    rising = np.sort(scores)
    size = _tail_size(len(rising))
    threshold = rising[-size - 1]
    excess = rising[-size:] - threshold + 1e-6
    shape = np.clip(stats.weibull_min.fit(excess, floc=0)[0], *SHAPES)
    scale = np.mean(excess**shape) ** (1 / shape)  # The likeliest for that shape.
    counts = len(rising) - np.searchsorted(rising, grid.clip(max=threshold), side="right")
    # Past the sample, a bent tail would claim more than is known. It goes on straight, at its last slope.
    last = max(rising[-min(LAST_SEEN, size)] - threshold, scale) / scale
    heights = (grid - threshold).clip(0) / scale
    fall = np.minimum(heights, last) ** shape + shape * last ** (shape - 1) * (heights - last).clip(0)
    return np.log(counts.clip(1) / pairs) - fall


def fit_null(
    searches: Sequence[tuple[np.ndarray, float]], unselected: np.ndarray, mean_pairs: float
) -> Curve:
    """The highest rate that any of `searches` shows, each given as for `tail_rates`.

    A search scores only its candidates, so it undercounts low scores. Those come from `unselected`, the
    scores of random targets that count as `mean_pairs` each.
    """
    highest = max(scores.max() for scores, _ in searches)
    shares = 1 - np.geomspace(0.99, 20 / max(len(unselected), 100), 16)
    low = np.quantile(unselected, shares)
    top = max(highest, low[-1]) + 1
    grid = np.unique(np.concatenate([low, np.linspace(low[-1], top, 32), top + np.geomspace(1, 300, 16)]))
    rates = np.max([tail_rates(scores, pairs, grid) for scores, pairs in searches], axis=0)
    observed = np.log(-np.log(shares) / mean_pairs)
    # From the sample's highest scores, a straight line leads to the tail that a search sees whole.
    joint = np.append(grid[(rates < observed[-1] - BRIDGE)], grid[-1])[0].clip(low[-1] + 0.1)
    sampled = np.interp(grid, [*low, joint], [*observed, observed[-1] - BRIDGE], right=-np.inf)
    return Curve(grid.tolist(), (np.maximum(rates, sampled) - 1e-6 * grid).tolist())
