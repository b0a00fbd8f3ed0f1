"""Fitting a score to labelled regions, and a null to that score."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import optimize, special, stats

from homsearch.stats.calibration import Curve, Features

KNOTS = (0.02, 0.3, 0.65, 0.88, 0.97, 0.995)  # The quantiles of a measurement at which its curve may bend.
SMOOTHING = 1e-3  # The cost of a bend.
TAIL_SIZE = 600  # The highest scores of a null, to which its Weibull tail is fitted.
LAST_SEEN = 2  # The rank of the highest score that a tail is trusted up to.
BRIDGE = 2.0  # At a rate this far below the last that a sample shows, a search misses few.
SHAPES = (0.5, 1.0)  # The tail is read far beyond the sample, so it may not be lighter than exponential.


def fit_curves(
    features: Features, related: np.ndarray, weights: np.ndarray, directions: Mapping[str, int]
) -> dict[str, Curve]:
    """Logistic regression with a piecewise linear curve for each measurement.

    A curve only rises where its direction is 1, only falls where it is -1, and is free where it is 0.
    """
    knots = {name: np.unique(np.quantile(features[name], KNOTS)) for name in directions}
    knots = {name: x for name, x in knots.items() if len(x) > 1}  # A constant tells nothing.
    columns, bounds, bends = [np.ones(len(related))], [(-np.inf, np.inf)], []
    for name, x in knots.items():
        direction = directions[name]
        spread = features[name].std()
        edges = [-np.inf, *x[1:-1], np.inf]
        for k in range(len(x) - 1):  # A column for each segment, whose weight is the segment's slope.
            columns.append((features[name].clip(edges[k], edges[k + 1]) - x[k]) / spread)
            bounds.append((0 if direction > 0 else -np.inf, 0 if direction < 0 else np.inf))
            bends += [len(columns) - 1] if k else []
    design, after = np.stack(columns, 1), np.array(bends)
    shares, signs = weights / weights.sum(), np.where(related, 1.0, -1.0)

    def loss(slopes: np.ndarray) -> tuple[float, np.ndarray]:
        margins, bend = signs * (design @ slopes), slopes[after] - slopes[after - 1]
        gradient = design.T @ (-signs * shares * special.expit(-margins))
        gradient[after] += 2 * SMOOTHING * bend
        gradient[after - 1] -= 2 * SMOOTHING * bend
        return shares @ np.logaddexp(0, -margins) + SMOOTHING * bend @ bend, gradient

    found = optimize.minimize(loss, np.zeros(len(columns)), jac=True, bounds=bounds, method="L-BFGS-B")
    slopes, curves = found.x[1:], {}
    for name, x in knots.items():
        own, slopes = np.split(slopes, [len(x) - 1])
        rises = own * np.diff(x) / features[name].std()
        curves[name] = Curve(x.tolist(), np.append(0, np.cumsum(rises)).tolist())
    return curves


def tail_rates(scores: np.ndarray, pairs: float, grid: np.ndarray) -> np.ndarray:
    """The logarithm of the rate of each score of `grid` or more: as observed, and then a Weibull tail.

    `scores` are the best of unrelated proteins that count as so many `pairs` of domains.
    """
    rising = np.sort(scores)
    size = max(1, min(TAIL_SIZE, len(rising) // 4))
    threshold = rising[-size - 1]
    excess = rising[-size:] - threshold + 1e-6
    shape = np.clip(stats.weibull_min.fit(excess, floc=0)[0], *SHAPES)
    scale = np.mean(excess**shape) ** (1 / shape)  # The likeliest for that shape.
    counts = len(rising) - np.searchsorted(rising, grid.clip(max=threshold), side="right")
    rates = np.log(counts.clip(1) / pairs) - ((grid - threshold).clip(0) / scale) ** shape
    # A score is a log-odds, and the rate of log-odds falls at least as fast as they rise. That bounds a
    # heavy tail where the sample no longer speaks.
    last = rising[-min(LAST_SEEN, size)]
    return np.where(grid > last, np.minimum(rates, np.interp(last, grid, rates) - (grid - last)), rates)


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
