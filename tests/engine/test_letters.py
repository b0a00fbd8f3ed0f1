import numpy as np
import pytest

import homsearch
from homsearch import Protein
from homsearch.engine import letters
from homsearch.engine.letters import rank_by_letters, rank_close, seeded_targets
from homsearch.engine.scanning import Scanner
from homsearch.index import writer
from homsearch.io.sequences import AMINO_ACIDS


@pytest.fixture(scope="module")
def database(proteins, tmp_path_factory):
    odd = [Protein("tiny", "M"), Protein("unknown", "X" * 90), Protein("repeat", "QN" * 200)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer, "PLAIN_SHARD_BYTES", 10_000)
        folder = tmp_path_factory.mktemp("letters")
        return homsearch.build_index([*proteins, *odd], index=folder, model="fast", vectors=False).database


def half_identical(sequence, seed):
    rng = np.random.default_rng(seed)
    return "".join(rng.choice(list(AMINO_ACIDS)) if rng.random() < 0.5 else old for old in sequence)


def test_seeds_find_each_protein_from_a_half_identical_copy(database, proteins, monkeypatch):
    monkeypatch.setattr(letters, "SEED_STEP", 3000)
    chosen = [k for k, protein in enumerate(proteins) if len(protein.sequence) > 150]
    queries = [half_identical(proteins[k].sequence, k) for k in chosen]
    found = seeded_targets(queries, database, 3)
    assert len(database.shards) > 1 and len(chosen) > 30
    assert all(k in targets and len(targets) <= 3 for k, targets in zip(chosen, found, strict=True))
    assert seeded_targets(queries[7:8], database, 3)[0].tolist() == found[7].tolist()


def test_sequences_without_useful_seeds_have_no_targets(database):
    assert [len(one) for one in seeded_targets(["M", "X" * 90, "QN" * 200], database, 10)] == [0, 0, 0]


def test_a_seeded_hit_has_the_figures_of_a_full_scan(database, proteins, monkeypatch):
    monkeypatch.setattr(letters, "SEEDED_RESIDUES", 0)
    scanner = Scanner(database, 1)
    sequences = [protein.sequence for protein in proteins[:20]]
    for sequence, seeded in zip(sequences, rank_close(sequences, scanner, 50, threads=2), strict=True):
        whole = rank_by_letters(sequence, scanner)
        sure = np.count_nonzero(whole.evalues < 1e-25)
        assert sure and seeded.targets[:sure].tolist() == whole.targets[:sure].tolist()
        assert seeded.evalues[:sure].tolist() == whole.evalues[:sure].tolist()
