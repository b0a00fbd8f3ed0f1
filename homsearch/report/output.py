"""Choosing a format and a place for results."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from functools import partial
from pathlib import Path
from typing import get_args

from homsearch.engine.hits import Result
from homsearch.engine.results import Results
from homsearch.engine.searcher import Stored
from homsearch.index.reader import Index
from homsearch.io.queries import first_of
from homsearch.io.sequences import Protein, first_few
from homsearch.report import earlier, html, text
from homsearch.report.columns import SUFFIXES, Format, choose_columns
from homsearch.report.destination import Destination, Output, suffix_of
from homsearch.report.found import Found
from homsearch.runtime.errors import InputError

log = logging.getLogger(__name__)
_WRITERS: dict[str, Callable[[Iterable[Result], Sequence[str]], Iterator[str]]] = {
    "tsv": text.headed_rows,
    "csv": partial(text.headed_rows, separator=","),
    "blast6": text.rows,
    "json": text.json_lines,
    "pairwise": text.pairwise,
    "fasta": text.fasta,
    "a3m": text.a3m,
    "table": text.table,
}


def _summarised(results: Iterable[Result]) -> Iterator[Result]:
    """Pass results on, then log what a reader of the hits alone would miss."""
    queries = pairs = omitted = 0
    without = []
    unplaced = []
    for result in results:
        queries += 1
        omitted += result.omitted
        pairs += len({hit.number for hit in result.hits})
        if not result.hits:
            without.append(result.query.id)
        if not result.placed:
            unplaced.append(result.query.id)
        yield result
    log.info("%d hit(s) for %d of %d queries", pairs, queries - len(without), queries)
    if without:
        log.info("no hits for %s", first_few(without, 20))
    if unplaced:
        log.warning(
            "the search program finds nothing for %s, so ProtEmbed cannot place it", first_few(unplaced, 20)
        )
    if omitted:
        log.warning("--max-hits left out %d more significant hit(s)", omitted)


def _query_ids(results: Results | list[Result]) -> Iterable[str]:
    if isinstance(results, list):
        return (result.query.id for result in results)
    queries = results.queries
    if isinstance(queries, Stored):
        return (queries.index.database.protein(number).id for number in queries.numbers)
    return (first_of(query).id for query in queries)


def _file_names(identifiers: Iterable[str]) -> Iterator[str]:
    """Names that differ on any file system, and that a shell takes for neither options nor hidden files."""
    taken = set[str]()
    for identifier in identifiers:
        name = re.sub(r"[^\w.\-]|^[.\-]", "_", identifier, flags=re.ASCII)[:200]
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        yield f"{name}.a3m"


class ResultWriter:
    """Make this before the search, so that a wrong format or output is refused before the long work."""

    def __init__(
        self,
        output: Output,
        format: Format | None,
        columns: str | Sequence[str] | None,
        force: bool,
        inputs: Sequence[object] = (),
    ) -> None:
        if format not in (None, *get_args(Format)):
            raise InputError(f"no format {format!r}; choose from {', '.join(get_args(Format))}")
        self.output = output
        self.format = format or SUFFIXES.get(suffix_of(output), "tsv")
        self.columns = choose_columns(columns, self.format)
        self._format_was_given = format is not None
        self._force = force
        self._inputs = list(inputs)
        self._index: Index | None = None
        self._searched = False
        is_folder = self.format == "a3m" and output not in (None, "-") and Path(str(output)).is_dir()
        self._folder = Path(str(output)) if is_folder else None
        self._destination(self._folder / "_.a3m" if self._folder else output)

    def _is_own(self, path: Path) -> bool:
        if self.format == "a3m":
            return earlier.is_alignment_of_hits(path, may_be_empty=SUFFIXES.get(suffix_of(path)) != "fasta")
        if self.format != "fasta" or not earlier.could_be_targets(path):
            return False
        # The rest needs the index, so `write` asks again.
        return not self._searched or earlier.is_list_of_targets(
            path, self._index, of_any_index=self._format_was_given
        )

    def _destination(self, output: Output) -> Destination:
        return Destination(output, self._inputs, force=self._force, is_own=self._is_own)

    def write(self, results: Iterable[Result]) -> None:
        self._searched = True
        self._index = index = results.searcher.index if isinstance(results, Results) else None
        if isinstance(results, Found):
            self._inputs += [source for source in results.inputs if not isinstance(source, Protein)]
        if self.format in ("a3m", "pairwise") and index and index.model.kind.takes_regions:
            raise InputError(text.NO_ALIGNMENT)
        if self._folder:
            self._write_alignments(results if isinstance(results, Results) else list(results), self._folder)
        elif self.format == "a3m" and isinstance(results, Sized) and len(results) > 1:
            raise InputError(
                "an A3M file holds one query; give --output an existing folder and --format a3m, "
                "to get a file for each"
            )
        elif self.format != "html":
            self._destination(self.output).write(_WRITERS[self.format](_summarised(results), self.columns))
        elif index:
            self._destination(self.output).write(html.report(_summarised(results), index))
        else:
            raise InputError("the html format needs the results of `query` or `search`, as they return them")

    def _write_alignments(self, results: Results | list[Result], folder: Path) -> None:
        destinations = [self._destination(folder / name) for name in _file_names(_query_ids(results))]
        for result, destination in zip(_summarised(results), destinations, strict=True):
            destination.write(text.a3m([result], ()))


def write_results(
    results: Iterable[Result],
    output: Output = None,
    *,
    format: Format | None = None,
    columns: str | Sequence[str] | None = None,
    force: bool = False,
) -> None:
    """Write hits to the file `output`, or to standard output.

    The name decides the compression and, unless it is given, the format: `hits.m8`, `hits.json.gz`. Any
    other name gets TSV. A3M may go to a folder, with a file for each query.

    >>> homsearch.write_results(homsearch.query(globin, index=index), columns="target,qlen", format="csv")
    target,qlen
    myoglobin,140

    Raises:
        OutputError: If `output` is an input, lies in an index or a model, or cannot be written. Also if it
            holds other sequences than earlier hits, unless `force` is set.
    """
    ResultWriter(output, format, columns, force).write(results)
