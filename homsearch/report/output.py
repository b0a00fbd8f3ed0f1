"""Choosing a format and a place for results."""

import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import chain, starmap
from pathlib import Path

import numpy as np

from homsearch.engine.hits import Result
from homsearch.engine.results import Results
from homsearch.io.sequences import first_few
from homsearch.io.tables import Rows
from homsearch.report import html, text
from homsearch.report.columns import Format, choose_columns
from homsearch.runtime.errors import InputError
from homsearch.runtime.files import replacing

log = logging.getLogger(__name__)
_WRITERS = {
    "tsv": text.tsv,
    "blast6": text.rows,
    "json": text.json_lines,
    "pairwise": text.pairwise,
    "fasta": text.fasta,
    "a3m": text.a3m,
    "table": text.table,
}


def write_text(pieces: Iterable[str], output: str | Path | None) -> None:
    """Write to standard output, or to a file that appears only once it is whole."""
    if output is None or str(output) == "-":
        sys.stdout.writelines(pieces)
        sys.stdout.flush()
    elif os.path.exists(output) and not os.path.isfile(output):  # A pipe or a device cannot be replaced.
        with open(output, "w", encoding="utf-8") as file:
            file.writelines(pieces)
    else:
        with replacing(Path(output).resolve()) as path, path.open("w", encoding="utf-8") as file:
            file.writelines(pieces)


def write_table(rows: Rows, output: str | Path | None) -> None:
    """Tab-separated, under a header."""

    def shown(name: str, value: object) -> str:
        if isinstance(value, float | np.floating):
            return f"{value:.4g}"
        return "NA" if value is None else text.cell(name, " ".join(str(value).split()))

    lines = chain(rows[:1], (starmap(shown, row.items()) for row in rows))
    write_text(("\t".join(line) + "\n" for line in lines), output)


def _summarised(results: Iterable[Result]) -> Iterator[Result]:
    """Pass results on, then log what a reader of the hits alone would miss."""
    queries, pairs, omitted, without, unplaced = 0, 0, 0, [], []
    for result in results:
        queries, omitted = queries + 1, omitted + result.omitted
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


def _write_alignments(results: Iterable[Result], folder: Path) -> None:
    taken = set[str]()
    for result in results:
        name = re.sub(r"[^\w.\-]|^[.\-]", "_", result.query.id, flags=re.ASCII)[:200]
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        write_text(text.a3m([result], ()), folder / f"{name}.a3m")


def write_results(
    results: Iterable[Result],
    output: str | Path | None = None,
    *,
    format: Format = "tsv",
    columns: str | Sequence[str] | None = None,
) -> None:
    """Write to the file `output`, or to standard output. A3M goes to a folder, with a file for each query."""
    names, folder = choose_columns(columns, format), output is not None and Path(output).is_dir()
    if (
        format in ("a3m", "pairwise")
        and isinstance(results, Results)
        and results.searcher.index.model.kind.takes_regions
    ):
        raise InputError(text.NO_ALIGNMENT)
    if format == "a3m" and folder:
        _write_alignments(_summarised(results), Path(str(output)))
    elif format == "a3m" and isinstance(results, Sized) and len(results) > 1:
        raise InputError(
            "an A3M file holds one query; give --output an existing folder to get a file for each"
        )
    elif format == "html":
        if not isinstance(results, Results):
            raise InputError("the html format needs the results of `query` or `search`, as they return them")
        write_text(html.report(_summarised(results), results.searcher.index), output)
    elif format in _WRITERS:
        write_text(_WRITERS[format](_summarised(results), names), output)
    else:
        raise InputError(f"no format {format!r}; choose html, {', '.join(_WRITERS)}")
