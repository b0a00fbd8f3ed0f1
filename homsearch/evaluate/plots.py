"""The benchmark's figure."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from homsearch.errors import InputError
from homsearch.evaluate.measures import Judgement


def new_figure(path: Path) -> Any:
    """Fails early if the figure could not be saved to `path`."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise InputError("plots need matplotlib; install it with `pip install matplotlib`") from None
    if path.suffix.lower() not in (".png", ".svg", ".pdf") or not path.parent.is_dir():
        raise InputError(f"cannot draw {path}; name a .png, .svg or .pdf file in a folder that exists")
    return Figure(figsize=(10, 4.2), layout="constrained")


def draw(figure: Any, judgements: Mapping[str, Judgement]) -> None:
    """Pooled ROC curves, and the nominal against the real false discovery rate."""
    roc, rates = figure.subplots(1, 2)
    nominal = np.geomspace(0.001, 0.5, 40)
    for name, judgement in judgements.items():
        if not np.isnan(judgement.evalues).any():
            roc.plot(*judgement.pooled_curve(), label=name.replace("$", r"\$"))
        if judgement.qvalues is not None:
            rates.plot(nominal, [judgement.error_rate(q)[0] for q in nominal], label=name)
    roc.set(xscale="log", xlim=(1e-3, 10), ylim=(0, 1), title="All queries' hits, by E-value")
    roc.set(xlabel="False hits per query", ylabel="Share of true pairs found")
    rates.plot(nominal, nominal, ":", color="grey", label="exact")
    rates.set(
        xscale="log", yscale="log", xlabel="q-value", ylabel="Real false discovery rate", title="Calibration"
    )
    roc.legend()
    rates.legend()
