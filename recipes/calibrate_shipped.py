"""Calibrate a shipped language model: calibrate_shipped.py DATA SETS MODEL SWISSPROT.

SETS is the output of prepare_sets.py, and SWISSPROT is thinned to 50% identity. See docs/training.md.
"""

import sys
from pathlib import Path

import numpy as np

import homsearch
from homsearch.io.labels import parse_label
from homsearch.io.sequences import read_proteins
from homsearch.models.model import SHIPPED

WHOLE_PROTEINS = 700


def write(path, proteins):
    path.write_text("".join(f">{p.id} {p.description}\n{p.sequence}\n" for p in proteins))
    return path


if __name__ == "__main__":
    data, sets, folder = Path(sys.argv[1]), Path(sys.argv[2]), SHIPPED / sys.argv[3]

    # Domains of the test folds are searched, but have no label here.
    database = data / "scope40/database.fa.gz"
    tested = {parse_label(protein).fold for protein in read_proteins(data / "scope40/test_queries.fa.gz")}
    labelled = [protein for protein in read_proteins(database) if parse_label(protein).fold not in tested]
    human = [p for p in read_proteins(data / "multidomain/human.fa.gz") if 100 <= len(p.sequence) <= 800]
    whole = [human[k] for k in np.random.default_rng(0).permutation(len(human))[:WHOLE_PROTEINS]]
    check = homsearch.calibrate(
        write(sets / "labelled.fa", labelled),
        model=folder,
        queries=data / "scope40/validation_queries.fa.gz",
        background=write(sets / "whole.fa", whole),
        enrich=sys.argv[4],
        index=homsearch.build_index(database, index=sets / f"scope40-{folder.name}", model=folder).folder,
    )
    print(check)
