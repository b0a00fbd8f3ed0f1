import math
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
import torch
from conftest import DATA, QUERIES, fasta, run

import homsearch
from homsearch import Protein
from homsearch.io.sequences import read_proteins
from homsearch.models.esm.encoder import load_networks
from homsearch.models.model import load_model
from homsearch.runtime.errors import InputError
from homsearch.training import loop, soft_align, train
from homsearch.training.distil import Lesson
from homsearch.training.holdout import Holdout
from homsearch.training.structures import close_pairs

SETS = DATA / "sets.fa"
TINY = {"trunk": "8M", "layers": (1,), "sets_per_batch": 4}


@pytest.fixture
def uncalibrated(monkeypatch):
    """For tests of the training loop alone."""
    monkeypatch.setattr(train, "_calibrate", lambda *args, **options: None)


def plain_score(a, b, scale, shift):
    odds, opening, extend = (scale * a.double() @ b.double().T - shift).exp(), math.exp(-4), math.exp(-0.35)
    m, x, y = {}, {}, {}
    for i, j in np.ndindex(odds.shape):
        m[i, j] = odds[i, j] * (1 + sum(state.get((i - 1, j - 1), 0) for state in (m, x, y)))
        x[i, j] = m.get((i, j - 1), 0) * opening + x.get((i, j - 1), 0) * extend
        y[i, j] = m.get((i - 1, j), 0) * opening + y.get((i - 1, j), 0) * extend
    return (sum(m.values()) / odds.numel()).log()


def test_alignment_gradients_equal_autograds():
    torch.manual_seed(0)
    vectors = 0.9 * torch.nn.functional.normalize(torch.randn(20, 32), dim=1)
    vectors = (torch.cat([vectors, vectors[2:9], vectors[11:]]) * 127).round() / 127
    inputs = [x.requires_grad_() for x in (vectors, torch.tensor(4.0), torch.tensor(1.0))]
    ours = soft_align.AllPairs.apply(*inputs, np.array([0, 20, 36]), 2)[0, 1]
    plain = plain_score(vectors[:20], vectors[20:], *inputs[1:])
    assert ours.item() == pytest.approx(plain.item(), abs=0.02)
    for a, b in zip(torch.autograd.grad(ours, inputs), torch.autograd.grad(plain, inputs), strict=True):
        assert (a - b).norm() < 0.02 * b.norm()


def test_cigars():
    assert close_pairs("1I1P1M2D2P").tolist() == [[0, 1], [4, 3], [5, 4]]


def test_a_folder_of_sets_trains_a_model_that_works_at_once(tmp_path, named):
    (tmp_path / "sets").mkdir()
    for label, members in groupby(read_proteins(SETS), lambda protein: protein.description):
        fasta(tmp_path / f"sets/{label}.fa", members)
    done = run("train", tmp_path / "sets", "--output", tmp_path / "model", "--start", "fast", "--steps", 6)
    assert "ROC1 on the held-out sets" in done.stderr
    assert sorted(path.name for path in (tmp_path / "model").iterdir()) == [
        "calibration.json",
        "model.json",
        "profile.safetensors",
        "weights.safetensors",
    ]
    globin, _ = homsearch.search(QUERIES, [named["K4G713"], named["P0A1A0"]], model=tmp_path / "model")
    assert [hit.target for hit in globin.hits] == [named["K4G713"]]
    with pytest.raises(InputError, match="already exists"):
        homsearch.train(SETS, tmp_path / "model")


def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path, monkeypatch, uncalibrated):
    monkeypatch.setattr(loop, "SAVE_SECONDS", 0)

    def stop(done, total):
        if (done, total) == (3, 6):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        homsearch.train(SETS, tmp_path / "broken", steps=6, progress=lambda _: stop, **TINY)
    steps = []
    homsearch.train(
        SETS, tmp_path / "broken", steps=6, progress=lambda _: lambda k, _: steps.append(k), **TINY
    )
    homsearch.train(SETS, tmp_path / "whole", steps=6, **TINY)
    assert steps == [4, 5, 6]
    assert load_model(tmp_path / "broken").checksum == load_model(tmp_path / "whole").checksum


def test_the_best_weights_are_kept(tmp_path):
    module, scores = torch.nn.Linear(1, 1, bias=False), []

    def validate():
        scores.append(-abs(module.weight.item() - 0.5))
        return scores[-1]

    module.weight.data.zero_()
    best = loop.fit(
        module, lambda _: {"rise": -module.weight.sum()}, validate, rates={"weight": 0.05},
        steps=60, seed=0, checkpoint=tmp_path / "checkpoint", progress=lambda *_: None,
    )  # fmt: skip
    assert best == max(scores) == validate() and scores[0] < best > scores[-2]


@pytest.mark.parametrize("tune", ["lora", "full"])
def test_the_trunk_can_learn(tmp_path, tune, monkeypatch, uncalibrated):
    monkeypatch.setattr(Holdout, "roc1", lambda _: 0.0)  # A tie keeps the last weights.
    homsearch.train(SETS, tmp_path, steps=3, tune=tune, **TINY)
    model = load_model(tmp_path)
    tuned = load_networks(model)[0].layers[0].up.weight
    model.weights = {key: value for key, value in model.weights.items() if not key.startswith("trunk.")}
    rank = torch.linalg.matrix_rank(tuned - load_networks(model)[0].layers[0].up.weight, rtol=0.01)
    assert 0 < rank <= 8 if tune == "lora" else rank > 8


def test_distillation_draws_the_student_towards_the_teacher(tmp_path, proteins, monkeypatch, uncalibrated):
    seen, losses = [], Lesson.losses
    monkeypatch.setattr(Lesson, "losses", lambda *args: seen.append(losses(*args)) or seen[-1])
    homsearch.train(
        SETS,
        tmp_path / "model",
        steps=25,
        teacher="fast",
        unlabelled=fasta(tmp_path / "u.fa", proteins[:4]),
        **(TINY | {"layers": (5,)}),
    )
    assert seen[-1]["teacher windows"] < 0.5 * seen[0]["teacher windows"]
    assert sum(step["teacher residues"] for step in seen[-5:]) < sum(
        step["teacher residues"] for step in seen[:5]
    )


def test_a_profile_head_learns_alone_and_leaves_the_vectors_as_they_are(tmp_path, monkeypatch, uncalibrated):
    monkeypatch.setattr(Holdout, "roc1", lambda _: 0.0)
    first = fasta(tmp_path / "short.fa", [replace(p, sequence=p.sequence[:30]) for p in read_proteins(SETS)])
    homsearch.train(first, tmp_path / "model", start="fast", tune="profile", steps=2, sets_per_batch=2)
    model, start = load_model(tmp_path / "model"), load_model("fast")
    assert model.checksum == start.checksum
    assert 0 < np.abs(model.profile["out.weight"] - start.profile["out.weight"]).max() < 0.01


def test_a_checkpoint_of_fewer_weights_is_a_starting_point(tmp_path):
    options = {
        "steps": 5,
        "seed": 0,
        "decay": 0,
        "checkpoint": tmp_path / "checkpoint",
        "progress": lambda *_: None,
    }

    def weights_after(rates):
        module = torch.nn.Linear(1, 1)
        module.load_state_dict({"weight": torch.zeros(1, 1), "bias": torch.zeros(1)})
        loop.fit(module, lambda _: {"rise": -module(torch.ones(1)).sum()}, lambda: 0, rates=rates, **options)
        return module.weight.item(), module.bias.item()

    learned, _ = weights_after({"weight": 0.1})
    weight, bias = weights_after({"weight": 0.1, "bias": 0.1})
    assert learned > 0 and bias > 0 and weight == pytest.approx(learned + bias, rel=0.01)


@pytest.mark.parametrize(
    ("relabel", "cause"),
    [
        (lambda members: members[:12], "4 set"),
        (lambda members: [Protein(p.id, p.sequence) for p in members], "has no label"),
        (lambda members: [Protein(p.id, p.sequence, p.id) for p in members], "must share one label"),
        (lambda members: members + [Protein(p.id, p.sequence, "other") for p in members[:9]], "mislabelled"),
    ],
)
def test_unusable_sets_name_the_cause(tmp_path, relabel, cause):
    with pytest.raises(InputError, match=cause):
        homsearch.train(fasta(tmp_path / "sets.fa", relabel(list(read_proteins(SETS)))), tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_calibrating_a_model_reaches_its_indexes_and_leaves_their_vectors_alone(tmp_path, named):
    model = load_model("fast")
    for scorer in model.calibration.values():
        scorer["null"]["y"] = [rate - 10 for rate in scorer["null"]["y"]]
    model.save(tmp_path / "model")
    index = homsearch.build_index(SETS, index=tmp_path / "index", model=tmp_path / "model")
    (own,) = index.folder.glob("model-*")

    def false_hits():
        return sum(len(result.hits) for result in homsearch.query(named["P02135"], index=index.folder))

    assert false_hits() > 10
    options = "--index", index.folder, "--enrich", index.folder, "--plot", tmp_path / "check.png"
    done = run("calibrate", SETS, "--model", own, *options)
    assert float(dict(line.split("\t") for line in done.stdout.splitlines())["false@0.1"]) < 0.5
    assert false_hits() <= 1 and load_model(own).checksum == model.checksum
    with pytest.raises(InputError, match="shipped"):
        homsearch.calibrate(SETS, model="fast")
