"""PSI-BLAST's hits of proteins in a fixed set of references."""

from collections.abc import Sequence

import numpy as np

from homsearch.io.hit_tables import HitRow
from homsearch.models.protembed.search_program import Arrays, SearchProgram, numbered_links, printed_hits
from homsearch.runtime import programs
from homsearch.runtime.errors import ProgramError

ROUNDS = 6
INCLUSION = 0.002  # PSI-BLAST's own bar for joining a profile.


def _a3m_row(row: HitRow, length: int) -> str:
    """The target's letters in the query's columns, with its insertions in lower case."""
    start, end = map(int, row.cells[6:8])
    aligned = (b.lower() if a == "-" else b for a, b in zip(*row.cells[12:14], strict=True))
    return "-" * (start - 1) + "".join(aligned) + "-" * (length - end)


class PsiBlast(SearchProgram):
    PROGRAMS = ("psiblast", "makeblastdb")

    def __init__(self, references: Sequence[str], prepared: Arrays) -> None:
        super().__init__(references, prepared)
        command = "makeblastdb", "-dbtype", "prot", "-title", "db", "-out", "db"
        programs.run(*command, text=programs.numbered_fasta(references), folder=self.folder)

    def _rows(self, sequences: Sequence[str], columns: str) -> list[list[HitRow]]:
        command = (
            "psiblast", "-db", "db", "-num_iterations", ROUNDS, "-max_target_seqs", self.most_targets,
            "-outfmt", f"7 {columns}",
        )  # fmt: skip
        try:
            output = programs.run(*command, text=programs.numbered_fasta(sequences), folder=self.folder)
        except ProgramError as error:
            if "invalid query sequence" not in str(error):
                raise
            # One sequence that BLAST cannot score, such as a run of X, stops its whole batch.
            return [[]] if len(sequences) == 1 else [self._rows([one], columns)[0] for one in sequences]
        return printed_hits(output, len(sequences))

    def search(self, sequences: Sequence[str]) -> list[np.ndarray]:
        return list(map(numbered_links, self._rows(sequences, "std")))

    def alignments(self, sequences: Sequence[str]) -> list[str]:
        """For each sequence, an A3M alignment of the hits that would join its profile."""
        texts = []
        for sequence, rows in zip(sequences, self._rows(sequences, "std qseq sseq"), strict=True):
            members = [_a3m_row(row, len(sequence)) for row in rows if row.evalue <= INCLUSION]
            texts.append(programs.numbered_fasta([sequence, *members]))
        return texts
