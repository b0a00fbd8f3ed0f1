"""Fitting a null to a score."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from homsearch.stats.calibration import Curve

TAIL_SIZE = 600  # The highest scores of a null, to which its Weibull tail is fitted.
LAST_SEEN = 2  # The rank of the highest score that a tail is trusted up to.
BRIDGE = 2.0  # At a rate this far below the last that a sample shows, a search misses few.
SHAPES = (0.5, 1.0)  # The tail is read far beyond the sample, so it may not be lighter than exponential.


def tail_size(count: int) -> int:
    return max(1, min(TAIL_SIZE, count // 4))


def tail_rates(scores: np.ndarray, pairs: float, grid: np.ndarray) -> np.ndarray:
    """The logarithm of the rate of each score of `grid` or more: as observed, and then a Weibull tail.

    `scores` are the best of unrelated proteins that count as so many `pairs` of domains.
    """
    rising = np.sort(scores)
    size = tail_size(len(rising))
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
