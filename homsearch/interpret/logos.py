"""Sequence logos of the stretches that excite a feature (after Koo and Eddy 2019)."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from homsearch.interpret.drawing import draw_letters
from homsearch.interpret.features import NAMES, Features, feature_number
from homsearch.io.sequences import AMINO_ACIDS, Protein, Sources, as_list, read_proteins
from homsearch.io.tables import Rows
from homsearch.models.idr.networks import CHANNELS, FIELD, LENGTH, UNKNOWN, Regions, letters, sources
from homsearch.options import REGION_MODEL
from homsearch.report.figures import Plot, drawing

STRONG = 0.7  # A logo is made of the regions that reach this share of the highest value.
FEWEST = 20  # If fewer do, it takes the best this many.
OFFSETS = np.arange(FIELD) - FIELD // 2


def _counts(features: Features, region: Protein, number: int) -> np.ndarray:
    """The best window for a max feature; for an average one, every window by its activation."""
    trace = features.of_input(region, number % CHANNELS)
    sequence = Regions.trimmed(region.sequence)
    weights = trace / (trace.max() + 1e-9) if number >= CHANNELS else np.arange(LENGTH) == trace.argmax()
    residues = sources(np.array([len(sequence)]))[0]
    counts = np.zeros((FIELD, UNKNOWN + 1))
    for row, offset in zip(counts, OFFSETS, strict=True):
        beside = residues[(np.arange(LENGTH) + offset).clip(0, LENGTH - 1)]
        real = beside == residues + offset  # What lies past the region's ends does not count.
        row += np.bincount(letters(sequence)[beside], weights * real, UNKNOWN + 1)
    return counts[:, :UNKNOWN]


def logos(
    regions: Sources, features: Sequence[str], *, model: str | Path = REGION_MODEL, plot: Plot = None
) -> Rows:
    """For each feature, the amino acids' shares at each of the 15 positions that it sees."""
    numbers = [feature_number(name) for name in ([features] if isinstance(features, str) else features)]
    regions = as_list(regions)
    with drawing(plot, (6, 1.8 * len(numbers)), regions) as figure:
        network = Features(model)
        listed = list(read_proteins(regions))
        rows = Rows()
        for k, (number, values) in enumerate(zip(numbers, network.values(listed).T[numbers], strict=True)):
            chosen = np.argsort(-values)[: max(FEWEST, np.count_nonzero(values >= STRONG * values.max()))]
            counts = np.sum([_counts(network, listed[n], number) for n in chosen], 0) + 1e-9
            shares = counts / counts.sum(1, keepdims=True)
            bits = np.log2(UNKNOWN) + (shares * np.log2(shares)).sum(1)
            rows += [
                {
                    "feature": NAMES[number],
                    "position": offset,
                    "bits": b,
                    **dict(zip(AMINO_ACIDS, row, strict=True)),
                }
                for offset, b, row in zip(OFFSETS, bits, shares.round(4), strict=True)
            ]
            if figure:
                draw_letters(
                    axes := figure.add_subplot(len(numbers), 1, k + 1), shares * bits[:, None], OFFSETS[0]
                )
                axes.set(title=NAMES[number], ylabel="Bits", ylim=(0, np.log2(UNKNOWN)))
    return rows
