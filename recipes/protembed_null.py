"""Fit ProtEmbed's null of real strangers: protembed_null.py DATA INDEX (see docs/protembed.md)."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np

from homsearch.index.reader import Index
from homsearch.io.labels import parse_label
from homsearch.io.sequences import read_proteins
from homsearch.models.protembed.fitting import NULL
from homsearch.stats.nearness import Nearness
from homsearch.stats.strangers import fit_stranger_tail

if __name__ == "__main__":
    data, index = Path(sys.argv[1]), Index(sys.argv[2])
    asked = {protein.id for protein in read_proteins(data / "scope40/validation_queries.fa.gz")}
    proteins, embeddings = zip(*map(index.database.read, range(len(index.database))), strict=True)
    windows = np.concatenate([embedding.windows for embedding in embeddings])
    folds = np.repeat([parse_label(p).fold for p in proteins], [len(e.windows) for e in embeddings])
    queries = [(p, e) for p, e in zip(proteins, embeddings, strict=True) if p.id in asked]
    statistics = [Nearness(e, index.model).against(windows)[folds != parse_label(p).fold] for p, e in queries]
    tail = fit_stranger_tail(statistics, [len(p.sequence) for p, _ in queries])
    NULL.write_text(json.dumps(asdict(tail) | {"domains": len(windows)}, indent=1) + "\n")
