"""The self-contained report. Python writes the data; `page.html` draws one query at a time."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from homsearch.engine.hits import Result
from homsearch.engine.searcher import Searcher
from homsearch.report.columns import COLUMNS, DEFAULT
from homsearch.report.neighbourhood import neighbourhood
from homsearch.report.text import alignment_block

MOST_ROWS, MAPPED = 200, 40


def _describe(result: Result, searcher: Searcher) -> dict[str, Any]:
    hits, length = result.hits[:MOST_ROWS], len(result.query.sequence)
    rows = [
        {name: COLUMNS[name].rounded(hit) for name in DEFAULT[1:]}
        | {"statistic": round(hit.statistic, 2), "alignment": alignment_block(hit)}
        for hit in hits
    ]
    mapped = sorted({hit.number: k for k, hit in reversed(list(enumerate(hits)))}.values())[:MAPPED]
    grid = np.geomspace(0.1, 1.2 * max([10, *(hit.statistic for hit in hits)]), 40)
    expected = searcher.ranker.null(length).pvalues(grid, 1) * len(searcher.index.database)
    return {
        "id": result.query.id,
        "description": result.query.description,
        "length": length,
        "total": len(result.hits),
        "hits": rows,
        "null": np.stack([grid, np.log10(expected)], 1).round(3).tolist(),
        "mapped": mapped,
        "map": neighbourhood([hits[k] for k in mapped], searcher.index).round(3).tolist(),
    }


def report(results: Iterable[Result], searcher: Searcher) -> Iterator[str]:
    before, after = (
        Path(__file__).with_name("page.html").read_text(encoding="utf-8").split("<!-- queries -->")
    )
    yield before
    for result in results:
        # With every "<" escaped, no header can close the element or open another.
        data = json.dumps(_describe(result, searcher), separators=(",", ":")).replace("<", "\\u003c")
        yield f'<script type="application/json">{data}</script>\n'
    yield after
