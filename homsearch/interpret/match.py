"""Which residues of a query carry its match with a target, under a search model."""

from pathlib import Path

import numpy as np

from homsearch.align import UNIT
from homsearch.align.sweep import forward
from homsearch.align.traceback import STRIP_CELLS, best_path
from homsearch.interpret.features import one_protein
from homsearch.io.sequences import AMINO_ACIDS, Sources, as_list
from homsearch.io.tables import Rows
from homsearch.models.encoder import Encoder
from homsearch.models.model import load_model
from homsearch.options import DEVICE, MODEL, MUTANT_LETTERS
from homsearch.report.figures import Plot, drawing
from homsearch.runtime.devices import choose_device
from homsearch.runtime.errors import InputError
from homsearch.runtime.parallel import Stages, no_stages, thread_count

LONGEST = 1000  # Every mutant is embedded whole, so the work grows with the square of the length.
UNMASKED = np.empty(0, np.int32)


def match_map(
    query: Sources,
    target: Sources,
    *,
    letters: str = MUTANT_LETTERS,
    model: str | Path = MODEL,
    plot: Plot = None,
    device: str = DEVICE,
    threads: int | None = None,
    progress: Stages = no_stages,
) -> Rows:
    """For each query residue: its partner, their match in nats, and the score's change with each letter.

    >>> peptide = homsearch.Protein("peptide", globin.sequence[20:50])
    >>> row = match_map(peptide, globin, model="fast")[10]
    >>> row["position"], row["partner"]
    (11, 31)
    """
    query, target = as_list(query), as_list(target)
    first, second = one_protein(query), one_protein(target)
    loaded = load_model(model)
    letters = letters.upper()
    if not loaded.kind.aligns or not letters or set(letters) - set(AMINO_ACIDS):
        raise InputError(f"this needs a model that aligns, and letters from {AMINO_ACIDS}")
    if len(sequence := first.sequence) > LONGEST:
        raise InputError(
            f"{first.id} is past the limit of {LONGEST:,} residues; give the part that the hit spans"
        )
    with drawing(plot, inputs=[*query, *target]) as figure:
        encoder = Encoder(loaded, choose_device(device))
        scoring = loaded.scoring
        ours, theirs = encoder.encode_batch([sequence, second.sequence])
        mutants = [
            sequence[:k] + letter + sequence[k + 1 :] for k in range(len(sequence)) for letter in letters
        ]
        words = theirs.residues.view(np.int32)
        scores = list[float]()
        report = progress("mutants")
        for mutant in encoder.encode([sequence, *mutants], thread_count(threads)):
            scores.append(forward(scoring.profile(mutant.residues), words, UNMASKED))
            report(len(scores), len(mutants) + 1)
        differences = (np.array(scores[1:]) - scores[0]).reshape(len(sequence), -1)
        path = best_path(scoring.profile(ours.residues), words, UNMASKED, STRIP_CELLS)
        products = (ours.residues[path[:, 0]] / UNIT * theirs.residues[path[:, 1]] / UNIT).sum(1)
        matches = scoring.scale * products - scoring.shift
        if figure:
            above, below = figure.subplots(2, sharex=True)
            above.bar(path[:, 0] + 1, matches)
            above.set(title=f"{first.id} with {second.id}: score {scores[0]:.1f}", ylabel="Match")
            below.bar(1 + np.arange(len(sequence)), differences.mean(1), color="tab:red")
            below.set(xlabel="Query residue", ylabel="Change on mutation")
    pairs = {i: (j + 1, match) for (i, j), match in zip(path.tolist(), matches, strict=True)}
    return [
        {"position": k + 1, "residue": residue}
        | dict(zip(("partner", "match"), pairs.get(k, (None, None)), strict=True))
        | dict(zip(letters, differences[k], strict=True))
        for k, residue in enumerate(sequence)
    ]
