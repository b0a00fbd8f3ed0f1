"""Figures that are saved to a file."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from homsearch.report.destination import Destination, suffix_of
from homsearch.runtime.errors import InputError
from homsearch.runtime.extras import optional

Plot = str | Path | None


@contextmanager
def drawing(
    plot: Plot, size: tuple[float, float] = (10, 4.2), inputs: Iterable[object] = ()
) -> Iterator[Any]:
    """Yield a figure, or None without `plot`, and save it afterwards. A wrong path fails before the work."""
    if plot is None:
        yield None
        return
    if suffix_of(plot) not in (".png", ".svg", ".pdf"):
        raise InputError(f"cannot draw {plot}; name a .png, .svg or .pdf file")
    destination = Destination(plot, inputs)
    # Users' names must not be read as mathematics.
    with optional("matplotlib", "a figure").rc_context({"text.parse_math": False}):
        figure = optional("matplotlib.figure", "a figure").Figure(figsize=size, layout="constrained")
        yield figure
        for axes in figure.axes:
            for axis in (axes.xaxis, axes.yaxis):
                if axis.get_scale() == "log":
                    axis.set_major_formatter("{x:g}")
                    axis.set_minor_formatter("")
        with destination.open(seekable=True) as file:
            figure.savefig(file, dpi=130, format=destination.suffix[1:])
