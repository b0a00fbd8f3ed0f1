"""The self-contained report. Python writes the data, and the script in `page/` draws it.

The data lies compressed in the page, in blocks that the browser unpacks only when they are asked for: the
overview, the table of all hits, and one block for each query.
"""

import base64
import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from compression import zlib
from importlib.resources import files
from typing import Any

from homsearch.engine.hits import Hit, Result, first_rows
from homsearch.index.reader import Index
from homsearch.io.headers import parse_header
from homsearch.options import QVALUE
from homsearch.report import text
from homsearch.report.columns import COLUMNS, DEFAULT, choose_columns
from homsearch.report.links import links
from homsearch.report.neighbourhood import neighbourhood
from homsearch.report.provenance import Provenance
from homsearch.report.tables import cell, line
from homsearch.report.tiling import tile

MOST_ROWS = 200
MAPPED = 40
_BEST = ("target", "evalue", "qvalue", "identity", "description")
_OVERVIEW = ("query", "qlen", "targets", *_BEST, "domains")


def _row(hit: Hit, columns: Sequence[str]) -> dict[str, Any]:
    return {column: COLUMNS[column].rounded(hit) for column in columns} | {
        "annotations": list(hit.target.annotations.values()),
        "name": parse_header(hit.target).name,
        "links": links(hit.target),
    }


def _domains(hits: Sequence[Hit]) -> list[tuple[Hit, int, int]]:
    significant = [hit for hit in hits if hit.alignment and hit.qvalue <= QVALUE]
    return tile((hit, hit.qstart, hit.qend) for hit in sorted(significant, key=lambda hit: -hit.score))


def _summary(result: Result) -> dict[str, Any]:
    """A query's row in the overview, with its `line` in the overview's download."""
    query = result.query
    domains = _domains(result.hits)
    targets = len({hit.number for hit in result.hits})
    best = result.hits[0] if result.hits else None
    cells = [
        *map(cell, (query.id, len(query.sequence), targets)),
        *(cell(best and COLUMNS[name].value(best), COLUMNS[name].style) for name in _BEST),
        cell(" ".join(f"{hit.target.id}:{start}-{end}" for hit, start, end in domains) or None),
    ]
    return {
        "id": query.id,
        "description": query.description,
        "links": links(query),
        "length": len(query.sequence),
        "targets": targets,
        "rows": len(result.hits),
        "best": best and _row(best, _BEST),
        "domains": [_row(hit, ("target", "qvalue")) | {"qstart": a, "qend": b} for hit, a, b in domains],
        "line": line(cells, "\t"),
    }


def _details(result: Result, index: Index | None) -> dict[str, Any]:
    """What a query's own view shows. `targets` and `mapped` are numbers of rows."""
    hits = result.hits[:MOST_ROWS]
    targets = list(first_rows(hits).values())
    mapped = [row for row in targets if hits[row].distance is not None][:MAPPED]
    places = []
    if mapped and index and index.has_vectors:
        places = neighbourhood([hits[row] for row in mapped], index).round(3).tolist()
    return {
        "hits": [_row(hit, DEFAULT[1:]) | {"alignment": text.alignment_block(hit)} for hit in hits],
        "targets": targets,
        "mapped": mapped,
        "map": places,
    }


def _block(name: str, packed: bytes) -> str:
    """In base 64, no user's text can close the element or open another."""
    return f'<script type="text/plain" id="data-{name}">{base64.b64encode(packed).decode()}</script>\n'


def _json_block(name: str, content: object) -> str:
    return _block(name, zlib.compress(json.dumps(content, separators=(",", ":")).encode()))


def _template() -> str:
    page, style, script = (
        (files("homsearch.report") / "page" / name).read_text(encoding="utf-8")
        for name in ("page.html", "page.css", "page.js")
    )
    return page.replace("/* page.css */", style).replace("/* page.js */", script)


def report(
    results: Iterable[Result], index: Index | None, provenance: Provenance, annotations: Sequence[str]
) -> Iterator[str]:
    """Without an `index` that has vectors, the page has no maps."""
    top, script, end = _template().split("<!-- data -->")
    columns = choose_columns(None, "tsv", annotations)
    queries = []
    packer = zlib.compressobj()
    table = bytearray()
    # The overview is known last but is written first, so that it shows while the rest is still loading.
    with tempfile.TemporaryFile("w+", encoding="ascii") as details:
        for number, result in enumerate(results):
            queries.append(_summary(result))
            table += packer.compress("".join(text.rows([result], columns)).encode(errors="replace"))
            details.write(_json_block(str(number), _details(result, index)))
        headers = {"overview": line(_OVERVIEW, "\t"), "hits": line((name for name, _ in columns), "\t")}
        yield top
        overview = {
            "queries": queries,
            "headers": headers,
            "provenance": provenance,
            "annotations": annotations,
        }
        yield _json_block("overview", overview)
        yield script
        details.seek(0)
        yield from details
    yield _block("hits", bytes(table) + packer.flush())
    yield end
