"""Fit ProtEmbed's null of unrelated domains: protembed_null.py DATA INDEX (see docs/protembed.md)."""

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
from homsearch.stats.tail import fit_tail

if __name__ == "__main__":
    data, index = Path(sys.argv[1]), Index(sys.argv[2])
    asked = {protein.id for protein in read_proteins(data / "scope40/validation_queries.fa.gz")}
    proteins, embeddings = zip(*map(index.database.read, range(len(index.database))), strict=True)
    windows = np.concatenate([embedding.windows for embedding in embeddings])
    folds = np.repeat([parse_label(p).fold for p in proteins], [len(e.windows) for e in embeddings])
    queries = [(p, e) for p, e in zip(proteins, embeddings, strict=True) if p.id in asked]
    statistics = [Nearness(e, index.model).against(windows)[folds != parse_label(p).fold] for p, e in queries]
    lengths = np.repeat([len(p.sequence) for p, _ in queries], list(map(len, statistics)))
    tail = fit_tail(np.concatenate(statistics), lengths, tail_size=1000, shapes=(0.5, 0.7))
    NULL.write_text(json.dumps(asdict(tail) | {"domains": len(windows)}, indent=1) + "\n")
