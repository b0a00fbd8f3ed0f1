"""A null as indexes store it for their decoys: observed quantiles, then a Weibull tail."""

from dataclasses import dataclass

import numpy as np

_LEVELS = 24


@dataclass(frozen=True)
class Tail:
    """A statistic is divided by its length's factor; past the last quantile, the excess is Weibull."""

    lengths: list[float]
    factors: list[float]
    quantiles: list[float]
    log_survival: list[float]
    shape: float
    scale: float

    def log_pvalues(self, statistics: np.ndarray, query_length: int) -> np.ndarray:
        x = np.asarray(statistics, np.float64) / np.interp(query_length, self.lengths, self.factors)
        excess = np.maximum(x - self.quantiles[-1], 0) / self.scale
        return np.interp(x, self.quantiles, self.log_survival) - excess**self.shape


def fit_tail(
    statistics: np.ndarray, lengths: np.ndarray, *, tail_size: int, shapes: tuple[float, float]
) -> Tail:
    """Fit to unrelated pairs and their queries' lengths. The top `tail_size` make the Weibull tail.

    `shapes` bounds the shape, as the tail is read far beyond the pairs that were seen.
    """
    from scipy.stats import weibull_min

    order = np.argsort(lengths, kind="stable")
    groups = np.array_split(order, 4)
    share = min(0.1, tail_size / len(order))
    centres = np.array([np.median(lengths[group]) for group in groups])
    heights = [max(np.quantile(statistics[group], 1 - min(0.1, 10 * share)), 0.1) for group in groups]
    # A power law through the groups, held level outside them: a group's own height is too noisy.
    slope = np.polyfit(np.log(centres), np.log(heights), 1)[0] if centres[-1] > 1.5 * centres[0] else 0.0
    factors = (centres / centres.mean()) ** slope
    x = statistics / np.interp(lengths, centres, factors)
    survival = np.geomspace(1, share, _LEVELS)
    quantiles = np.quantile(x, 1 - survival)
    excess = np.append(x[x > quantiles[-1]] - quantiles[-1], 1e-3)
    shape = float(np.clip(weibull_min.fit(excess, floc=0)[0] if len(excess) > 9 else 1, *shapes))
    scale = float(np.mean(excess**shape) ** (1 / shape))  # The likeliest scale for that shape.
    return Tail(
        centres.tolist(), factors.tolist(), quantiles.tolist(), np.log(survival).tolist(), shape, scale
    )
