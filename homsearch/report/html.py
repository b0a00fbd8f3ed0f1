"""The self-contained report. Python writes the data; `page.html` draws one query at a time."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from homsearch.engine.hits import Result
from homsearch.index.reader import Index
from homsearch.report.columns import COLUMNS, DEFAULT
from homsearch.report.neighbourhood import neighbourhood
from homsearch.report.text import alignment_block

MOST_ROWS = 200
MAPPED = 40


def _describe(result: Result, index: Index | None) -> dict[str, Any]:
    hits = result.hits[:MOST_ROWS]
    rows = [
        {name: COLUMNS[name].rounded(hit) for name in DEFAULT[1:]} | {"alignment": alignment_block(hit)}
        for hit in hits
    ]
    first_rows: dict[int, int] = {}
    for row, hit in enumerate(hits):
        first_rows.setdefault(hit.number, row)
    targets = list(first_rows.values())
    mapped = [row for row in targets if index and index.has_vectors and hits[row].distance is not None][
        :MAPPED
    ]
    return {
        "id": result.query.id,
        "description": result.query.description,
        "length": len(result.query.sequence),
        "total": len(result.hits),
        "hits": rows,
        "targets": targets,
        "mapped": mapped,
        "map": neighbourhood([hits[row] for row in mapped], index).round(3).tolist() if index else [[0, 0]],
    }


def report(results: Iterable[Result], index: Index | None, provenance: object = None) -> Iterator[str]:
    before, after = (
        Path(__file__).with_name("page.html").read_text(encoding="utf-8").split("<!-- queries -->")
    )
    yield before
    for result in results:
        # With every "<" escaped, no header can close the element or open another.
        data = json.dumps(_describe(result, index), separators=(",", ":")).replace("<", "\\u003c")
        yield f'<script type="application/json">{data}</script>\n'
    yield after
