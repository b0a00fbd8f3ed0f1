"""Whatever the model makes of a protein, its copies and BLAST's hits are found, at every effort."""

import os
import subprocess

import numpy as np
import pytest
from conftest import fasta

import homsearch
from homsearch import Protein
from homsearch.io.sequences import AMINO_ACIDS

SEARCHES = [("quick", "letters"), ("normal", "letters"), ("normal", "vectors"), ("full", "letters")]


def random_letters(rng, length):
    return "".join(rng.choice(list(AMINO_ACIDS), length))


@pytest.fixture(scope="module")
def odd(proteins):
    sequences = ["NANP" * 25, "GPP" * 10, "Q" * 30, "WCHMYFK", "MKV", "MKT" + "X" * 40 + "LLE"]
    return [Protein(f"odd{k}", sequence) for k, sequence in enumerate(sequences)]


@pytest.fixture(scope="module")
def indexes(tmp_path_factory, proteins, odd):
    return {
        name: homsearch.build_index(
            [*proteins[:40], *odd],
            index=tmp_path_factory.mktemp(name),
            model="fast",
            vectors=name == "vectors",
        )
        for name in ("letters", "vectors")
    }


@pytest.mark.parametrize(("effort", "kind"), SEARCHES)
def test_odd_proteins_find_themselves_first(indexes, odd, effort, kind):
    for result in homsearch.query(odd, index=indexes[kind], effort=effort, as_set=False):
        assert result.hits[0].target == result.query and result.hits[0].qcov == 1


@pytest.mark.parametrize(("effort", "kind"), SEARCHES)
def test_exact_pieces_find_their_source_at_its_place(indexes, proteins, effort, kind):
    rng, pieces, places = np.random.default_rng(0), [], []
    for number, protein in enumerate(proteins[:24]):
        size, flank = [(20, 0), (35, 0), (45, 60)][number % 3]
        start = int(rng.integers(len(protein.sequence) - size))
        piece = protein.sequence[start : start + size]
        pieces.append(Protein(f"p{number}", random_letters(rng, flank) + piece + random_letters(rng, flank)))
        places.append(pytest.approx((start + 1, start + size), abs=flank / 2))
    results = homsearch.query(pieces, index=indexes[kind], effort=effort, as_set=False)
    for number, result in enumerate(results):
        assert places[number] in [(hit.tstart, hit.tend) for hit in result.hits if hit.number == number]


@pytest.mark.parametrize(("effort", "kind"), SEARCHES[:3])
def test_blasts_hits_are_found_in_mutated_fusions(indexes, proteins, tmp_path, effort, kind):
    rng, queries = np.random.default_rng(1), []
    for number in range(12):
        parts = [p.sequence[: rng.integers(50, 150)] for p in rng.choice(proteins[:40], 4)]
        letters = np.array(list("".join(parts)))
        changed = rng.random(len(letters)) < 0.55
        letters[changed] = list(random_letters(rng, changed.sum()))
        queries.append(Protein(f"q{number}", "".join(letters)))
    files = fasta(tmp_path / "q.fa", queries), fasta(tmp_path / "t.fa", proteins[:40])
    blast = [
        "blastp",
        "-query",
        files[0],
        "-subject",
        files[1],
        "-evalue",
        "1e-5",
        "-outfmt",
        "6 qseqid sseqid",
    ]
    table = subprocess.check_output(blast, text=True, env=os.environ | {"BLAST_USAGE_REPORT": "false"})
    expected = {tuple(line.split()) for line in table.splitlines()}
    results = homsearch.query(queries, index=indexes[kind], effort=effort, as_set=False)
    assert len(expected) > 30 and expected <= {
        (hit.query.id, hit.target.id) for r in results for hit in r.hits
    }


def test_identical_copies_of_a_domain_are_equally_strong(named):
    domain = named["P0A1A0"]
    (result,) = homsearch.search(Protein("five", domain.sequence * 5), domain, model="fast")
    assert sorted(hit.qstart for hit in result.hits) == [1 + k * len(domain.sequence) for k in range(5)]
    first, *others = (hit.score for hit in result.hits)
    assert others == pytest.approx([first - np.log(5)] * 4)  # The first row speaks for all five.
