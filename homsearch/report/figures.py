"""Figures that are saved to a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from homsearch.runtime.errors import InputError
from homsearch.runtime.extras import optional
from homsearch.runtime.files import replacing

Plot = str | Path | None


@contextmanager
def drawing(plot: Plot, size: tuple[float, float] = (10, 4.2)) -> Iterator[Any]:
    """Yield a figure, or None without `plot`, and save it afterwards. A wrong path fails before the work."""
    if plot is None:
        yield None
        return
    path = Path(plot)
    if path.suffix.lower() not in (".png", ".svg", ".pdf") or not path.parent.is_dir():
        raise InputError(f"cannot draw {path}; name a .png, .svg or .pdf file in a folder that exists")
    # Users' names must not be read as mathematics.
    with optional("matplotlib", "a figure").rc_context({"text.parse_math": False}):
        yield (figure := optional("matplotlib.figure", "a figure").Figure(figsize=size, layout="constrained"))
        for axes in figure.axes:
            for axis in (axis for axis in (axes.xaxis, axes.yaxis) if axis.get_scale() == "log"):
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter("")
        with replacing(path) as temporary:
            figure.savefig(temporary, dpi=130, format=path.suffix[1:].lower())
