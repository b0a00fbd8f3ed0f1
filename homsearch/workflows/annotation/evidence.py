"""Searching a run's databases: close hits first, and the deep search for what they leave open."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from homsearch.engine.letters import rank_close
from homsearch.engine.ranking import Ranking
from homsearch.engine.scanning import Scanner
from homsearch.engine.searcher import Searcher
from homsearch.engine.tasks import for_each_query
from homsearch.index.reader import Index
from homsearch.io.headers import parse_header
from homsearch.io.records import Protein
from homsearch.options import Options
from homsearch.report.provenance import program
from homsearch.runtime.errors import InputError
from homsearch.runtime.parallel import Stages
from homsearch.workflows.annotation.journal import Journal
from homsearch.workflows.annotation.matches import Kind, Match, without_overlaps
from homsearch.workflows.annotation.voting import SURE_EVALUE, choose_name
from homsearch.workflows.indexing import open_database

log = logging.getLogger(__name__)
Databases = str | Path | Index | Sequence[str | Path | Index]
VOTERS = 30  # The named hits that are kept from each database.
CLOSEST = 120  # The targets that are aligned to find them, where seeds choose.


@dataclass(frozen=True)
class Reference:
    """An open database."""

    name: str
    searcher: Searcher
    kind: Kind


def _kind_of(index: Index) -> Kind:
    if index.manifest.is_library:
        return "family"
    return "domain" if parse_header(index.database.protein(0)).is_classified else "protein"


def open_references(databases: Databases, device: str, threads: int | None) -> list[Reference]:
    """Names, indexes, or files, which are indexed for this run alone."""
    places = [databases] if isinstance(databases, str | Path | Index) else list(dict.fromkeys(databases))
    if not places:
        raise InputError("no database; name one with --database")
    references = []
    for place in places:
        index = open_database(place)
        name = (place.folder if isinstance(place, Index) else Path(place)).absolute().name
        if not index.model.kind.aligns:
            raise InputError(
                f"{name} has a model that does not align; rebuild it with --model default --force"
            )
        references.append(Reference(name, Searcher(index, device=device, threads=threads), _kind_of(index)))
    return references


def annotation_columns(references: Sequence[Reference]) -> list[str]:
    databases = (reference.searcher.index.database for reference in references)
    return list(dict.fromkeys(name for database in databases for name in database.annotation_columns))


def files_of(databases: Databases, references: Sequence[Reference]) -> list[object]:
    """What an output must not replace."""
    given = [databases] if isinstance(databases, str | Path | Index) else databases
    return [*given, *(path for reference in references for path in reference.searcher.index.sources)]


@dataclass(frozen=True)
class _Search:
    """The two ways to search one of a run's `databases`. Each yields a query's matches at a time."""

    name: str
    kind: Kind
    databases: int
    options: Options

    def close(self, searcher: Searcher, queries: list[Protein]) -> Iterator[list[Match]]:
        scanner = Scanner(searcher.index.database, threads=1)
        rankings = rank_close([query.sequence for query in queries], scanner, CLOSEST, searcher.threads)
        return map(self._kept, queries, rankings, strict=True)

    def deep(self, searcher: Searcher, queries: list[Protein]) -> Iterator[list[Match]]:
        return map(self._kept, queries, searcher.rankings(queries, self.options), strict=True)

    def _kept(self, query: Protein, ranking: Ranking) -> list[Match]:
        """Of domains, one for each part of the query. Of proteins, the best hit and the best named ones."""
        highest = self.options.limit
        ranks = np.flatnonzero(ranking.evalues * self.databases <= highest).tolist()
        rows = (islice(ranking.hits(query, rank), 1 if self.kind == "protein" else None) for rank in ranks)
        matches = (Match.of(hit, self.name, self.kind, self.databases) for hits in rows for hit in hits)
        if self.kind != "protein":
            return without_overlaps(match for match in matches if match.evalue <= highest)
        return list(islice((match for k, match in enumerate(matches) if match.name or k == 0), VOTERS))


class Evidence:
    """The matches of a run's sequences. Equal sequences are searched once."""

    def __init__(
        self,
        sequences: Iterable[str],
        references: Sequence[Reference],
        options: Options,
        scheduler: str | None,
        progress: Stages,
    ) -> None:
        self._numbers = {text: k for k, text in enumerate(dict.fromkeys(filter(None, sequences)))}
        self._references = references
        self._options = options
        self._scheduler = scheduler
        self._progress = progress
        contents = [(one.name, one.kind, one.searcher.index.digest) for one in references]
        self.journal = Journal([program(), repr(options), contents, *self._numbers])

    def _key(self, stage: str, reference: Reference, sequence: str) -> str:
        return f"{stage} {self._references.index(reference)} {self._numbers[sequence]}"

    def _found(self, sequence: str, stages: Sequence[str]) -> list[Match]:
        """From each database, the matches of the first of these stages that searched it."""
        done = self.journal.done
        found: list[Match] = []
        for reference in self._references if sequence in self._numbers else ():
            keys = (self._key(stage, reference, sequence) for stage in stages)
            found += next((done[key] for key in keys if key in done), [])
        return found

    def __getitem__(self, sequence: str) -> list[Match]:
        return self._found(sequence, ["searching", "close hits"])  # A deep search includes the close hits.

    def gather(self) -> None:
        if self.journal.done:
            log.info("resuming after %d finished searches", len(self.journal.done))
        sequences = list(self._numbers)
        for reference in self._references:
            if reference.kind == "protein":
                self._run("close hits", _Search.close, reference, sequences)
        unsettled = [sequence for sequence in sequences if not self._is_settled(sequence)]
        for reference in self._references:
            self._run(
                "searching", _Search.deep, reference, unsettled if reference.kind == "protein" else sequences
            )

    def _is_settled(self, sequence: str) -> bool:
        call = choose_name(self._found(sequence, ["close hits"]))
        return call is not None and call.match.evalue <= SURE_EVALUE

    def _run(
        self,
        stage: str,
        search: Callable[[_Search, Searcher, list[Protein]], Iterator[list[Match]]],
        reference: Reference,
        sequences: Sequence[str],
    ) -> None:
        pending = [text for text in sequences if self._key(stage, reference, text) not in self.journal.done]
        if not pending:
            return
        task = partial(search, _Search(reference.name, reference.kind, len(self._references), self._options))
        queries = [Protein("query", text) for text in pending]
        found = for_each_query(task, reference.searcher, queries, self._scheduler, self._progress(stage))
        for text, matches in zip(pending, found, strict=True):
            self.journal.add(self._key(stage, reference, text), matches)
