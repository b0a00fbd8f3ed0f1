"""The searches that a run has finished, kept so that the same command resumes after a kill."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import astuple

from homsearch.runtime.cache import cache_folder
from homsearch.workflows.annotation.matches import Match


class Journal:
    """One line for each search. `run` is all that the results depend on.

    A run works without it, so failing to read or write it is no error.
    """

    def __init__(self, run: Iterable[object]) -> None:
        digest = hashlib.sha256(json.dumps(list(run)).encode()).hexdigest()
        folder = cache_folder("runs")
        self._path = folder and folder / f"{digest}.jsonl"
        self.done: dict[str, list[Match]] = {}
        with suppress(OSError):
            for line in self._path.read_bytes().splitlines() if self._path else ():
                with suppress(ValueError, TypeError):  # A kill may have cut the line short.
                    search, matches = json.loads(line)
                    self.done[search] = [Match(*fields) for fields in matches]

    def add(self, search: str, matches: list[Match]) -> None:
        self.done[search] = matches
        if self._path:
            with suppress(OSError), open(self._path, "a", opener=_private) as file:
                file.write("\n" + json.dumps([search, [astuple(match) for match in matches]]))

    def discard(self) -> None:
        if self._path:
            with suppress(OSError):
                self._path.unlink()


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
