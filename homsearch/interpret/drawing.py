"""Stacks of amino-acid letters."""

from typing import Any

import numpy as np

from homsearch.io.sequences import AMINO_ACIDS
from homsearch.runtime.extras import optional

_COLOURS = {
    "DE": "#d62728", "KRH": "#1f5fbf", "STNQ": "#2ca02c", "FWY": "#8e44ad",
    "AILMV": "#333333", "GPC": "#e08a2c",
}  # fmt: skip


def draw_letters(axes: Any, heights: np.ndarray, first: int = 1) -> None:
    """`heights` has a row for each position and a column for each amino acid. Negative ones hang down."""
    logomaker, pandas = optional("logomaker", "a logo"), optional("pandas", "a logo")
    shown = np.where(np.abs(heights) > 0.01 * np.abs(heights).max(), heights, 0)  # Specks take long to draw.
    frame = pandas.DataFrame(shown, first + np.arange(len(heights)), list(AMINO_ACIDS))
    colours = {letter: colour for group, colour in _COLOURS.items() for letter in group}
    logomaker.Logo(frame, ax=axes, color_scheme=colours, flip_below=False)
