"""From the measurements of an aligned region to its p-value: one score, and that score's null."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np

Features = Mapping[str, np.ndarray]  # For each measurement, a value for each region.
DOMAIN = 200  # A null's rates are for a query and a target of this length.


def chances(query_length: int, target_lengths: np.ndarray) -> np.ndarray:
    """How many pairs of domains a pair of proteins counts as. A peptide is no safer than a small domain."""
    return max(query_length / DOMAIN, 0.5) * np.maximum(target_lengths / DOMAIN, 0.5)


@dataclass(frozen=True)
class Curve:
    """Straight lines between points, continued past the first and the last."""

    x: list[float]
    y: list[float]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        x, y = self.x, self.y
        if len(x) == 2:
            return y[0] + (values - x[0]) * ((y[1] - y[0]) / (x[1] - x[0]))
        below = np.minimum(values - x[0], 0) * ((y[1] - y[0]) / (x[1] - x[0]))
        above = np.maximum(values - x[-1], 0) * ((y[-1] - y[-2]) / (x[-1] - x[-2]))
        return np.interp(values, x, y) + below + above


def summed(curves: Mapping[str, Curve], features: Features) -> np.ndarray:
    """Term by term, as `np.sum` would round a batch of one region differently."""
    return reduce(np.add, (curve(features[name]) for name, curve in curves.items()))


@dataclass(frozen=True)
class Scorer:
    """A score is the sum of one curve for each measurement; a fitted one is a straight line.

    `null` takes it to the logarithm of the number of regions that score so high in an unrelated pair.
    """

    curves: dict[str, Curve]
    null: Curve

    def evidence(self, features: Features, pairs: np.ndarray) -> np.ndarray:
        """Minus the logarithm of the number of such regions that chance gives so many `pairs` of domains."""
        return -self.null(summed(self.curves, features)) - np.log(pairs)

    def raised(self, factors: Mapping[float, float]) -> Self:
        """With each of these rising p-values so many times as large, and the others like their neighbours."""
        rates = np.array(self.null.y)
        rates += np.interp(rates, np.log(list(factors)), np.log(list(factors.values())))
        return replace(self, null=Curve(self.null.x, rates.tolist()))

    def to_store(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_store(cls, stored: dict[str, Any]) -> Self:
        return cls(
            {name: Curve(**curve) for name, curve in stored["curves"].items()}, Curve(**stored["null"])
        )


def surprisal(evidence: np.ndarray) -> np.ndarray:
    """Minus the logarithm of the p-value: of the chance of one such region or more."""
    expected = np.exp(-np.clip(evidence, -30, 30))
    return np.where(evidence > 30, evidence, -np.log(-np.expm1(-expected))) + 0.0
