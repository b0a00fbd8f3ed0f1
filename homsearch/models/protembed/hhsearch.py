"""HHsearch's hits, between profiles of what PSI-BLAST finds among the references."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from homsearch.models.protembed.psiblast import LINK, PsiBlast, link
from homsearch.runtime import programs

ALIGNMENTS = 4  # HHsearch's default number for one target.
LARGEST_EVALUE = 10  # As PSI-BLAST's.


def _write_ffindex(stem: Path, entries: Sequence[bytes]) -> None:
    """HH-suite's container: entries that end in a zero byte, and an index of them sorted by name."""
    sizes = [len(entry) + 1 for entry in entries]
    rows = [f"s{k}\t{start}\t{sizes[k]}\n" for k, start in enumerate(np.cumsum([0, *sizes[:-1]]))]
    stem.with_suffix(".ffdata").write_bytes(b"".join(entry + b"\0" for entry in entries))
    stem.with_suffix(".ffindex").write_text("".join(sorted(rows)))


class HhSearch(PsiBlast):
    PROGRAMS = (*PsiBlast.PROGRAMS, "hhmake", "hhsearch")

    def profiles(self, sequences: Sequence[str]) -> list[np.ndarray]:
        """Each sequence's hidden Markov model, as the bytes of its text."""
        command = "hhmake", "-i", "stdin", "-o", "stdout", "-M", "a3m", "-v", 0
        texts = (programs.run(*command, text=a3m, folder=self.folder) for a3m in self.alignments(sequences))
        # The date and the command would make each run's model another.
        lines = ([s for s in text.splitlines(True) if not s.startswith(("DATE ", "COM "))] for text in texts)
        return [np.frombuffer("".join(kept).encode(), np.uint8) for kept in lines]

    def use(self, references: Sequence[str], profiles: Sequence[np.ndarray]) -> None:
        """Make the references' profiles the database. Call this before `search`."""
        self.known = dict(zip(references, profiles, strict=True))
        named = [p.tobytes().replace(b"NAME  s0", b"NAME  s%d" % k, 1) for k, p in enumerate(profiles)]
        _write_ffindex(self.folder / "db_hhm", named)
        # HHsearch wants these two as well, though it aligns the profiles alone.
        _write_ffindex(
            self.folder / "db_a3m", [f">s{k}\n{text}\n".encode() for k, text in enumerate(references)]
        )
        _write_ffindex(self.folder / "db_cs219", [sequence.encode() for sequence in references])

    def search(self, sequences: Sequence[str]) -> list[np.ndarray]:
        new = [sequence for sequence in sequences if sequence not in self.known]
        profiles = dict(zip(new, self.profiles(new), strict=True)) if new else {}
        command = "hhsearch", "-i", "stdin", "-d", "db", "-o", "/dev/null", "-blasttab", "stdout"
        rows_allowed = ALIGNMENTS * self.most_targets
        options = "-norealign", "-Z", rows_allowed, "-B", rows_allowed, "-cpu", 1, "-v", 0
        found = []
        for sequence in sequences:
            text = profiles.get(sequence, self.known.get(sequence, np.empty(0))).tobytes().decode()
            table = programs.run(*command, *options, text=text, folder=self.folder)
            rows = (line.split("\t") for line in table.splitlines())
            links = np.array([link(int(row[1][1:]), row[10], *row[6:10]) for row in rows], LINK)
            found.append(links[links["evalue"] <= LARGEST_EVALUE])
        return found
