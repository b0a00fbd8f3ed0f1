"""Sequence logos of the stretches that excite a feature (after Koo and Eddy 2019)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from homsearch.interpret.drawing import draw_letters
from homsearch.interpret.features import NAMES, Features, feature_number
from homsearch.io.sequences import AMINO_ACIDS, Protein, Sources, as_list, read_proteins
from homsearch.io.tables import Rows
from homsearch.models.idr.networks import CHANNELS, FIELD, UNKNOWN, letters
from homsearch.options import REGION_MODEL
from homsearch.report.figures import Plot, drawing

STRONG = 0.7  # A logo is made of the regions that reach this share of the highest value.
FEWEST = 20  # If fewer do, it takes the best this many.
OFFSETS = np.arange(FIELD) - FIELD // 2


def _counts(features: Features, region: Protein, number: int) -> np.ndarray:
    """The best window for a max feature; for an average one, every window by its activation."""
    trace = features.of_input(region, number % CHANNELS)
    places = np.arange(len(trace))
    weights = trace / (trace.max() + 1e-9) if number >= CHANNELS else places == trace.argmax()
    residues = features.read(region)
    counts = np.zeros((FIELD, UNKNOWN + 1))
    for row, offset in zip(counts, OFFSETS, strict=True):
        beside = residues[(places + offset).clip(0, places[-1])]
        real = beside == residues + offset  # What lies past the region's ends does not count.
        row += np.bincount(letters(region.sequence)[beside], weights * real, UNKNOWN + 1)
    return counts[:, :UNKNOWN]


def strongest(values: np.ndarray) -> np.ndarray:
    """The regions that stand for a feature, given its value in each."""
    return np.argsort(-values)[: max(FEWEST, np.count_nonzero(values >= STRONG * values.max()))]


def letter_shares(
    features: Features, regions: Sequence[Protein], values: np.ndarray, number: int
) -> np.ndarray:
    """A feature's logo as (positions, amino acids). `values` has that feature for each region."""
    counts = np.sum([_counts(features, regions[k], number) for k in strongest(values)], 0) + 1e-9
    return counts / counts.sum(1, keepdims=True)


def information(shares: np.ndarray) -> np.ndarray:
    """Each position's bits."""
    return np.log2(UNKNOWN) + (shares * np.log2(shares)).sum(1)


def draw_logo(axes: Any, shares: np.ndarray, title: str) -> None:
    draw_letters(axes, shares * information(shares)[:, None], OFFSETS[0])
    axes.set(title=title, ylabel="Bits", ylim=(0, np.log2(UNKNOWN)))


def logos(
    regions: Sources, features: Sequence[str], *, model: str | Path = REGION_MODEL, plot: Plot = None
) -> Rows:
    """For each feature, the amino acids' shares at each of the 15 positions that it sees."""
    numbers = [feature_number(name) for name in ([features] if isinstance(features, str) else features)]
    regions = as_list(regions)
    with drawing(plot, (6, 1.8 * len(numbers)), regions) as figure:
        network = Features(model)
        listed = list(read_proteins(regions))
        values = network.values(listed)
        rows = Rows()
        for k, number in enumerate(numbers):
            shares = letter_shares(network, listed, values[:, number], number)
            for offset, bits, row in zip(OFFSETS, information(shares), shares.round(4), strict=True):
                by_letter = dict(zip(AMINO_ACIDS, row, strict=True))
                rows.append({"feature": NAMES[number], "position": offset, "bits": bits, **by_letter})
            if figure:
                draw_logo(figure.add_subplot(len(numbers), 1, k + 1), shares, NAMES[number])
    return rows
