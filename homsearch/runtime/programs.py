"""Running BLAST+ and HH-suite."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from homsearch.runtime.errors import ProgramError

_PACKAGES = {
    "psiblast": "ncbi-blast+",
    "makeblastdb": "ncbi-blast+",
    "blastp": "ncbi-blast+",
}


def require(*programs: str) -> None:
    """Fail before any long work if one of `programs` is not installed."""
    if missing := [name for name in programs if not shutil.which(name)]:
        packages = " ".join(dict.fromkeys(_PACKAGES.get(name, "hhsuite") for name in missing))
        raise ProgramError(
            f"{missing[0]} is not on the PATH; install it (Debian and Ubuntu: apt install {packages})"
        )


def run(*command: object, text: str = "", folder: Path | None = None) -> str:
    """The output of a program that reads `text`, run in `folder`."""
    private = os.environ | {"BLAST_USAGE_REPORT": "false"}  # Or BLAST+ tells NCBI about every run.
    done = subprocess.run(
        list(map(str, command)), input=text, cwd=folder, env=private, capture_output=True,
        encoding="utf-8", errors="replace",
    )  # fmt: skip
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise ProgramError(f"{command[0]} failed: {cause}")
    return done.stdout


def numbered_fasta(sequences: Iterable[str]) -> str:
    """Programs get numbers for names, as each mangles identifiers in a way of its own."""
    return "".join(f">s{number}\n{sequence}\n" for number, sequence in enumerate(sequences))
