"""Choosing a format and a place for results."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import tee
from pathlib import Path
from typing import get_args

from homsearch.engine.hits import Result
from homsearch.engine.searcher import Stored
from homsearch.index.reader import Index
from homsearch.io.queries import first_of
from homsearch.io.sequences import Protein, first_few
from homsearch.report import alignments, earlier, html, text
from homsearch.report.columns import ALIGNMENTS, SUFFIXES, Format, choose_columns
from homsearch.report.destination import Destination, Output, suffix_of
from homsearch.report.found import Found, ResultList, Results
from homsearch.report.provenance import Provenance, program
from homsearch.runtime.errors import InputError

log = logging.getLogger(__name__)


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


def _file_names(identifiers: Iterable[str], suffix: str) -> Iterator[str]:
    """Names that differ on any file system, and that a shell takes for neither options nor hidden files."""
    taken = set[str]()
    for identifier in identifiers:
        name = re.sub(r"[^\w.\-]|^[.\-]", "_", identifier, flags=re.ASCII)[:200]
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        yield name + suffix


class ResultWriter:
    """Make this before the search, so that a wrong format or output is refused before the long work."""

    def __init__(
        self,
        output: Output,
        format: Format | None,
        columns: str | Sequence[str] | None,
        force: bool,
        inputs: Sequence[object] = (),
        *,
        max_identity: float | None = None,
        annotations: Sequence[str] = (),
    ) -> None:
        if format not in (None, *get_args(Format)):
            raise InputError(f"no format {format!r}; choose from {', '.join(get_args(Format))}")
        self.output = output
        self.format = format or SUFFIXES.get(suffix_of(output), "tsv")
        self.columns = choose_columns(columns, self.format, annotations)
        self._annotations = annotations
        if max_identity is not None and self.format not in ALIGNMENTS:
            raise InputError(f"--max-identity thins alignments; use it with {', '.join(ALIGNMENTS)}")
        if max_identity is not None and not 1 < max_identity <= 100:
            raise InputError(f"max-identity is {max_identity}; choose a percentage above 1, such as 90")
        self._max_identity = max_identity
        self._provenance: Provenance = {"Program": program()}
        self._format_was_given = format is not None
        self._force = force
        self._inputs = list(inputs)
        self._index: Index | None = None
        self._searched = False
        is_folder = self.format in ALIGNMENTS and output not in (None, "-") and Path(str(output)).is_dir()
        self._folder = Path(str(output)) if is_folder else None
        self._destination(self._folder / f"_{ALIGNMENTS[self.format]}" if self._folder else output)

    def _is_own(self, path: Path) -> bool:
        if self.format == "stockholm":
            return earlier.is_stockholm_of_hits(path)
        if self.format in ALIGNMENTS:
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
        if isinstance(results, Results | ResultList):
            self._provenance = results.provenance
        if self.format in (*ALIGNMENTS, "pairwise") and index and index.model.kind.takes_regions:
            raise InputError(text.NO_ALIGNMENT)
        if self._folder:
            self._write_alignments(results if isinstance(results, Results) else list(results), self._folder)
        elif self.format in ("a3m", "afa") and isinstance(results, Sized) and len(results) > 1:
            raise InputError(
                f"an {self.format.upper()} file holds one query; give --output an existing folder and "
                f"--format {self.format}, to get a file for each"
            )
        else:
            self._destination(self.output).write(self._formatted(_summarised(results)))

    def _write_alignments(self, results: Results | list[Result], folder: Path) -> None:
        names = _file_names(_query_ids(results), ALIGNMENTS[self.format])
        destinations = [self._destination(folder / name) for name in names]
        for result, destination in zip(_summarised(results), destinations, strict=True):
            destination.write(self._formatted([result]))

    def _formatted(self, results: Iterable[Result]) -> Iterator[str]:
        if limit := self._max_identity:
            results = (alignments.without_redundant(result, limit) for result in results)
        match self.format:
            case "tsv":
                return text.headed_rows(results, self.columns)
            case "csv":
                return text.headed_rows(results, self.columns, ",")
            case "blast6":
                return text.rows(results, self.columns)
            case "json":
                return text.json_lines(results, self.columns)
            case "table":
                return text.table(results, self.columns)
            case "pairwise":
                return text.pairwise(results, self._provenance)
            case "fasta":
                return text.fasta(results)
            case "a3m":
                return alignments.a3m(results)
            case "afa":
                return alignments.aligned_fasta(results)
            case "stockholm":
                return alignments.stockholm(results, self._provenance)
            case "html":
                return html.report(results, self._index, self._provenance, self._annotations)


def write_results(
    results: Iterable[Result],
    output: Output = None,
    *,
    format: Format | None = None,
    columns: str | Sequence[str] | None = None,
    max_identity: float | None = None,
    force: bool = False,
) -> None:
    """Write hits to the file `output`, or to standard output.

    The name decides the compression and, unless it is given, the format: `hits.m8`, `hits.json.gz`. Any
    other name gets TSV. Alignments may go to a folder, with a file for each query. From them,
    `max_identity` leaves out each row that is more identical than this percentage to an earlier one.

    >>> homsearch.write_results(homsearch.query(globin, index=index), columns="target,qlen", format="csv")
    target,qlen
    myoglobin,140

    Raises:
        OutputError: If `output` is an input, lies in an index or a model, or cannot be written. Also if it
            holds other sequences than earlier hits, unless `force` is set.
    """
    if isinstance(results, Found):
        annotations = results.annotation_columns
    else:  # Results that the caller kept or filtered. Any hit has all of its index's columns.
        results, ahead = (results, results) if isinstance(results, Sized) else tee(results)
        annotations = next((list(one.hits[0].target.annotations) for one in ahead if one.hits), [])
        del ahead  # Or `tee` would keep every result for it.
    writer = ResultWriter(output, format, columns, force, max_identity=max_identity, annotations=annotations)
    writer.write(results)
