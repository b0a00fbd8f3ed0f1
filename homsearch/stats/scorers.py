"""The scorers of a model, for each kind of evidence that a search can have about a region."""

from functools import cache

import numpy as np

from homsearch.models.model import SHIPPED, Model, load_model
from homsearch.stats.calibration import DOMAIN, Curve, Scorer
from homsearch.stats.tail import Tail

BY_LETTERS = "blosum"
BY_PREDICTION = "blosum+predicted"
BY_VECTORS = "blosum+vectors"
BY_DISTANCE = "distance"
_LETTERS = {"letters": 1, "reversed letters": -1, "composition": -1, "diversity": -1}
# The measurements that each scorer is fitted on, and which way each may move a score; 0 is either.
WEIGHED = {
    BY_LETTERS: _LETTERS | {"span": 0},
    BY_PREDICTION: _LETTERS | {"span": 0, "predicted": 1, "reversed predicted": -1},
    # Vectors align strangers over a few residues only, which the logarithmic `span` would lift most.
    BY_VECTORS: _LETTERS
    | {"vectors": 1, "reversed vectors": -1, "panel": -1, "letters in register": 1, "matches": -1},
    BY_DISTANCE: {"nearness": 1, "letters": 1, "reversed letters": -1, "query length": 0},
}
# The curves that may bend, by quantile of the unrelated candidates. A reversed score is noise unless high.
# The first nats of the vectors part a real alignment from none, and so are worth more than later ones.
BENT = {"reversed predicted": 0.9, "vectors": 0.1}
FLOOR, MARGIN = 10, 3  # They belong to the null that a model without a calibration file holds.


def _logarithm(factor: float, offset: float) -> Curve:
    x = np.concatenate([[-1], np.geomspace(0.1, 3000, 60)])
    return Curve(x.tolist(), (factor * np.log(offset + x.clip(0.1))).tolist())


def _from_stored_null(tail: Tail, curves: dict[str, Curve]) -> Scorer:
    """`curves` add up to the logarithm of the statistic that `tail` was fitted to."""
    statistics = np.geomspace(0.01, 300, 400)
    rates = np.log(MARGIN) + tail.log_pvalues(statistics, DOMAIN)
    return Scorer(curves, Curve(np.log(statistics).tolist(), rates.tolist()))


@cache
def _model_free() -> Scorer:
    """A profile from BLOSUM62 and homologs owes nothing to the model, so a shipped fit serves."""
    return Scorer.from_store(load_model(SHIPPED / "default-1").calibration[BY_LETTERS])


def scorers_of(model: Model) -> dict[str, Scorer]:
    if model.calibration:
        return {name: Scorer.from_store(stored) for name, stored in model.calibration.items()}
    tail = Tail(**model.null)
    if model.kind.aligns:
        halved = _logarithm(-0.5, FLOOR)
        curves = {"vectors": _logarithm(1, 0), "reversed vectors": halved, "panel": halved}
        return {BY_LETTERS: _model_free(), BY_VECTORS: _from_stored_null(tail, curves)}
    return {BY_DISTANCE: _from_stored_null(tail, {"nearness": Curve([0, 1], [0, 1])})}
