"""Refit a model's null at the heaviest shape: heavier_tail.py DATA INDEX OUTPUT (see docs/training.md)."""

import sys
from pathlib import Path

import numpy as np

from homsearch.index.reader import Index
from homsearch.io.labels import parse_label
from homsearch.io.sequences import read_proteins
from homsearch.models.embedding import Embedding
from homsearch.runtime.parallel import thread_count
from homsearch.stats.statistic import Panel
from homsearch.stats.strangers import SHAPES, calibrate

if __name__ == "__main__":
    data, index, output = Path(sys.argv[1]), Index(sys.argv[2]), Path(sys.argv[3])
    asked = {protein.id for protein in read_proteins(data / "scope40/validation_queries.fa.gz")}
    tested = {parse_label(protein).fold for protein in read_proteins(data / "scope40/test_queries.fa.gz")}
    domains = [index.database.read(number) for number in range(len(index.database))]
    queries = [(parse_label(p).fold, vectors) for p, vectors in domains if p.id in asked]
    targets = [(fold, vectors) for p, vectors in domains[::2] if (fold := parse_label(p).fold) not in tested]
    (ours, queries), (theirs, targets) = zip(*queries, strict=True), zip(*targets, strict=True)
    old = Panel.stored_in(model := index.model)
    panel = list(map(Embedding, np.split(old.residues, old.offsets[1:-1]), old.windows[:, None], strict=True))
    unrelated, heaviest = np.array(ours)[:, None] != np.array(theirs), (SHAPES[0], SHAPES[0])
    calibrate(model, panel, queries, Panel.of(targets), unrelated, thread_count(None), heaviest)
    model.save(output)
