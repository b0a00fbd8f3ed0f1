"""PSI-BLAST's hits of proteins in a fixed set of references."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from homsearch.runtime import programs
from homsearch.runtime.errors import ProgramError

# A protein's hits. Spans are 0-based and half-open.
LINK = np.dtype([("target", "i4"), ("evalue", "f8"), ("span", "i4", 2), ("target_span", "i4", 2)])
ROUNDS = 6
FORMER_LIMIT = 500  # Both programs' own limit on a query's hits, at which older kept searches were cut.
INCLUSION = 0.002  # PSI-BLAST's own bar for joining a profile.


def link(target: int, evalue: str, start: str, end: str, target_start: str, target_end: str) -> tuple:
    """A row of LINK from a table's cells."""
    return target, float(evalue), (int(start) - 1, int(end)), (int(target_start) - 1, int(target_end))


def may_be_cut(links: np.ndarray) -> bool:
    """Whether these hits stop just at the limit: PSI-BLAST's counts targets, and HHsearch's rows."""
    return FORMER_LIMIT in (len(links), len(np.unique(links["target"])))


def last_rounds(output: str, count: int) -> list[list[list[str]]]:
    """The cells of each query's hits. Every round is printed, and only the last one counts."""
    rows: list[list[list[str]]] = [[] for _ in range(count)]
    for line in output.splitlines():
        if line.startswith("# Query: s"):
            current = rows[int(line.removeprefix("# Query: s"))] = []
        elif line.startswith("s") and "\t" in line:
            current.append(line.split("\t"))
    return rows


class PsiBlast:
    PROGRAMS: tuple[str, ...] = ("psiblast", "makeblastdb")

    def __init__(self, references: Sequence[str]) -> None:
        programs.require(*self.PROGRAMS)
        self._scratch = TemporaryDirectory(prefix="homsearch-")
        self.folder = Path(self._scratch.name)
        self.most_targets = max(len(references), FORMER_LIMIT)
        command = "makeblastdb", "-dbtype", "prot", "-title", "db", "-out", "db"
        programs.run(*command, text=programs.numbered_fasta(references), folder=self.folder)

    def _cells(self, sequences: Sequence[str], columns: str) -> list[list[list[str]]]:
        command = (
            "psiblast", "-db", "db", "-num_iterations", ROUNDS, "-max_target_seqs", self.most_targets,
            "-outfmt", f"7 sseqid evalue {columns}",
        )  # fmt: skip
        try:
            output = programs.run(*command, text=programs.numbered_fasta(sequences), folder=self.folder)
        except ProgramError as error:
            if "invalid query sequence" not in str(error):
                raise
            # One sequence that BLAST cannot score, such as a run of X, stops its whole batch.
            return [[]] if len(sequences) == 1 else [self._cells([one], columns)[0] for one in sequences]
        return last_rounds(output, len(sequences))

    def search(self, sequences: Sequence[str]) -> list[np.ndarray]:
        return [
            np.array([link(int(name[1:]), *cells) for name, *cells in rows], LINK)
            for rows in self._cells(sequences, "qstart qend sstart send")
        ]

    def alignments(self, sequences: Sequence[str]) -> list[str]:
        """For each sequence, an A3M alignment of the hits that would join its profile."""
        texts = []
        for sequence, rows in zip(sequences, self._cells(sequences, "qstart qend qseq sseq"), strict=True):
            members = [
                "-" * (int(start) - 1)
                + "".join(b.lower() if a == "-" else b for a, b in zip(ours, theirs, strict=True))
                + "-" * (len(sequence) - int(end))
                for _, evalue, start, end, ours, theirs in rows
                if float(evalue) <= INCLUSION
            ]
            texts.append(programs.numbered_fasta([sequence, *members]))
        return texts
