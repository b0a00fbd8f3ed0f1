"""The benchmark's figure."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from homsearch.evaluate.measures import Judgement


def draw(figure: Any, judgements: Mapping[str, Judgement]) -> None:
    """Pooled ROC curves, and the nominal against the real false discovery rate."""
    roc, rates = figure.subplots(1, 2)
    nominal = np.geomspace(0.001, 0.5, 40)
    for name, judgement in judgements.items():
        if not np.isnan(judgement.evalues).any():
            roc.plot(*judgement.pooled_curve(), label=name)
        if judgement.qvalues is not None:
            rates.plot(nominal, [judgement.error_rate(q)[0] for q in nominal], label=name)
    roc.set(xscale="log", xlim=(1e-3, 10), ylim=(0, 1), title="All queries' hits, by E-value")
    roc.set(xlabel="False hits per query", ylabel="Share of true pairs found")
    rates.plot(nominal, nominal, ":", color="grey", label="exact")
    rates.set(
        xscale="log", yscale="log", xlabel="q-value", ylabel="Real false discovery rate", title="Calibration"
    )
    roc.legend(loc="upper left", fontsize="small")
    rates.legend(loc="lower right", fontsize="small")
