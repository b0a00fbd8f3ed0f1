"""From the records that a user gives to the regions that are embedded."""

import statistics
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from homsearch.io.sequences import AMINO_ACIDS, Protein, Source
from homsearch.io.spans import Span, cut, listed_regions
from homsearch.runtime.errors import InputError
from homsearch.runtime.extras import optional
from homsearch.runtime.parallel import in_batches

SHORTEST = 30  # As in the regions that the `idr` model trained on.
_STANDARD = str.maketrans(dict.fromkeys(set(map(chr, range(65, 91))) - set(AMINO_ACIDS), "G"))


def predict(sequences: Sequence[str]) -> list[tuple[np.ndarray, list[Span]]]:
    """Metapredict's disorder for each residue, and the regions that it makes of them."""
    metapredict = optional("metapredict", "--find-regions")
    texts = [sequence.translate(_STANDARD) for sequence in sequences]
    with warnings.catch_warnings(action="ignore"):  # It remarks on every short protein.
        found = metapredict.predict_disorder(
            texts, return_domains=True, device="cpu", show_progress_bar=False
        )
    return [
        (
            one.disorder,
            [Span(int(a), int(b)) for a, b in one.disordered_domain_boundaries if b - a >= SHORTEST],
        )
        for one in found
    ]


def _found_regions(proteins: Iterable[Protein]) -> Iterator[Protein]:
    count = 0
    for batch in in_batches(proteins, lambda protein: len(protein.sequence), 500_000):
        for protein, (_, spans) in zip(batch, predict([p.sequence for p in batch]), strict=True):
            yield from (cut(protein, span) for span in spans)
            count += len(spans)
    if not count:
        raise InputError(f"these proteins have no disordered region of {SHORTEST} or more residues")


def refuse_proteomes(records: Iterable[Protein]) -> Iterator[Protein]:
    """A model of regions would take whole proteins without complaint, and give nonsense."""
    sample = list(islice(records := iter(records), 200))
    starts = sum(record.sequence[0] == "M" for record in sample)
    if (
        len(sample) >= 20
        and starts > 0.8 * len(sample)
        and statistics.median(len(r.sequence) for r in sample) > 150
    ):
        raise InputError(
            "these look like whole proteins, but the model takes disordered regions; "
            "build an index of them with --find-regions, or with --regions TABLE"
        )
    return chain(sample, records)


def regions_of(
    proteins: Iterable[Protein], table: Source | None, find: bool, needed: bool
) -> Iterable[Protein]:
    """The listed or predicted regions, or else the records themselves. `needed` is for a model of regions."""
    if table and find:
        raise InputError("choose one of --regions and --find-regions")
    if table or find:
        return listed_regions(proteins, table) if table else _found_regions(proteins)
    return refuse_proteomes(proteins) if needed else proteins
