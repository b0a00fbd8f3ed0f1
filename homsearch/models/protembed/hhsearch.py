"""HHsearch's hits, between profiles of what PSI-BLAST finds among the references."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from homsearch.models.protembed.cache import cached_map
from homsearch.models.protembed.psiblast import PsiBlast
from homsearch.models.protembed.search_program import Arrays, SearchProgram, numbered_links, printed_hits
from homsearch.runtime import programs
from homsearch.runtime.parallel import Stages

ALIGNMENTS = 4  # HHsearch's default number for one target.
LARGEST_EVALUE = 10  # As PSI-BLAST's.


def _write_ffindex(stem: Path, entries: Sequence[bytes]) -> None:
    """HH-suite's container: entries that end in a zero byte, and an index of them sorted by name."""
    sizes = [len(entry) + 1 for entry in entries]
    rows = [f"s{k}\t{start}\t{sizes[k]}\n" for k, start in enumerate(np.cumsum([0, *sizes[:-1]]))]
    stem.with_suffix(".ffdata").write_bytes(b"".join(entry + b"\0" for entry in entries))
    stem.with_suffix(".ffindex").write_text("".join(sorted(rows)))


def make_profiles(psiblast: PsiBlast, sequences: Sequence[str]) -> list[np.ndarray]:
    """Each sequence's hidden Markov model, as the bytes of its text."""
    command = "hhmake", "-i", "stdin", "-o", "stdout", "-M", "a3m", "-v", 0
    texts = (
        programs.run(*command, text=a3m, folder=psiblast.folder) for a3m in psiblast.alignments(sequences)
    )
    # The date and the command would make each run's model another.
    lines = ([s for s in text.splitlines(True) if not s.startswith(("DATE ", "COM "))] for text in texts)
    return [np.frombuffer("".join(kept).encode(), np.uint8) for kept in lines]


class HhSearch(SearchProgram):
    PROGRAMS = (*PsiBlast.PROGRAMS, "hhmake", "hhsearch")

    def __init__(self, references: Sequence[str], prepared: Arrays) -> None:
        super().__init__(references, prepared)
        self.psiblast = PsiBlast(references, {})
        profiles = np.split(prepared["profiles"], prepared["profile_offsets"][1:-1])
        self.known = dict(zip(references, profiles, strict=True))
        named = [p.tobytes().replace(b"NAME  s0", b"NAME  s%d" % k, 1) for k, p in enumerate(profiles)]
        _write_ffindex(self.folder / "db_hhm", named)
        # HHsearch wants these two as well, though it aligns the profiles alone.
        _write_ffindex(
            self.folder / "db_a3m", [f">s{k}\n{text}\n".encode() for k, text in enumerate(references)]
        )
        _write_ffindex(self.folder / "db_cs219", [sequence.encode() for sequence in references])

    @staticmethod
    def prepare(references: Sequence[str], cache: Path, threads: int, progress: Stages) -> Arrays:
        work = partial(make_profiles, PsiBlast(references, {}))
        profiles = cached_map(work, references, cache / "hmm", threads, progress("profiles"))
        return {"profiles": np.concatenate(profiles), "profile_offsets": np.cumsum([0, *map(len, profiles)])}

    def search(self, sequences: Sequence[str]) -> list[np.ndarray]:
        new = [sequence for sequence in sequences if sequence not in self.known]
        made = dict(zip(new, make_profiles(self.psiblast, new), strict=True)) if new else {}
        command = "hhsearch", "-i", "stdin", "-d", "db", "-o", "/dev/null", "-blasttab", "stdout"
        rows_allowed = ALIGNMENTS * self.most_targets
        options = "-norealign", "-Z", rows_allowed, "-B", rows_allowed, "-cpu", 1, "-v", 0
        found = []
        for sequence in sequences:
            profile = made[sequence] if sequence in made else self.known[sequence]
            table = programs.run(*command, *options, text=profile.tobytes().decode(), folder=self.folder)
            (rows,) = printed_hits(table, 1)
            found.append(numbered_links(row for row in rows if row.evalue <= LARGEST_EVALUE))
        return found
