from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from conftest import ROOT
from safetensors.numpy import load_file
from safetensors.torch import load_file as load_tensors
from torch.nn import functional as F

from homsearch.align import Scoring
from homsearch.align.sweep import forward
from homsearch.io.sequences import read_proteins
from homsearch.models.esm.checkpoints import TRUNKS
from homsearch.models.esm.cpu_encoder import CpuEncoder
from homsearch.models.esm.encoder import LanguageEncoder
from homsearch.models.esm.head import Head
from homsearch.models.esm.network import tokenise
from homsearch.models.esm.pieces import PIECE, split_pieces
from homsearch.models.esm.trunk import Trunk
from homsearch.models.model import ALIASES, SHIPPED, Model, load_model, stored
from homsearch.models.windows import window_distance

SHARED = ROOT.parent / "shared"
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def reference(proteins):
    from transformers import EsmModel

    pieces = [tokenise(protein.sequence) for protein in proteins[:3]] + [tokenise("MKV")]
    model = EsmModel.from_pretrained(TRUNKS["35M"].folder(), add_pooling_layer=False).eval()
    with torch.no_grad():
        states = [
            model(torch.tensor([[0, *piece, 2]]), output_hidden_states=True).hidden_states for piece in pieces
        ]
    return pieces, F.layer_norm(torch.cat([layers[10][0, 1:-1] for layers in states]), [480])


@pytest.mark.parametrize(("precision", "least"), [("fp32", 0.99999), ("bf16", 0.995), ("int8", 0.995)])
def test_trunk_agrees_with_transformers(reference, precision, least):
    pieces, expected = reference
    output, centre = Trunk(TRUNKS["35M"].folder(), [10]).use(precision)(pieces), expected.mean(0)
    assert F.cosine_similarity(output - centre, expected - centre).mean() > least


@pytest.mark.skipif(not (SHARED / "models").is_dir(), reason="needs the prototype's head and SCOPe")
def test_the_prototype_head_gives_its_published_figures():
    """The prototype is this head without letters or convolution, on the trunk's final norm."""
    old = {k: v.astype(np.float32) for k, v in load_file(SHARED / "models/esm2_35m_head.safetensors").items()}
    checkpoint = load_tensors(TRUNKS["35M"].folder() / "model.safetensors")
    gain, bias = (
        checkpoint[f"esm.encoder.emb_layer_norm_after.{kind}"].numpy() for kind in ("weight", "bias")
    )
    new = {key: np.zeros(value.shape, np.float32) for key, value in Head(480, 768).state_dict().items()}
    new |= {"deviation": np.ones(480), "pool.weight": old["pool.weight"], "pool.bias": old["pool.bias"]}
    new["hidden.weight"][:, :480] = old["hidden.weight"] * gain
    new["hidden.bias"] = old["hidden.bias"] + old["hidden.weight"] @ bias
    new["narrow.weight"][:32], new["narrow.bias"][:32] = old["align.weight"], old["align.bias"]
    scoring = Scoring(float(old["scale"]), float(old["shift"]))
    fingerprint = Trunk(TRUNKS["35M"].folder(), [12]).fingerprint
    settings = {"trunk": asdict(TRUNKS["35M"]), "trunk_fingerprint": fingerprint, "taps": [12]}
    model = Model("esm2", settings, {f"head.{k}": v for k, v in new.items()})
    figures = {
        "d1dlwa_": (204.11, 1.0),
        "d2gkma_": (66.35, 0.602),
        "d2nrla_": (11.27, 0.727),
        "d1b9ha_": (-0.57, -0.018),
    }
    sequences = {p.id: p.sequence for p in read_proteins(SHARED / "data/scope40/database.fa.gz")}
    embeddings = LanguageEncoder(model, CPU, "fp32").encode_batch([sequences[name] for name in figures])
    for target, (score, cosine) in zip(embeddings, figures.values(), strict=True):
        profile, words = scoring.profile(embeddings[0].residues), target.residues.view(np.int32)
        assert forward(profile, words, np.empty(0, np.int32)) == pytest.approx(score, abs=0.5)
        assert 1 - window_distance(embeddings[0].windows[:1], target.windows[:1]) == pytest.approx(
            cosine, abs=0.01
        )


@pytest.mark.parametrize("length", [1, 3, 127, 128, 129, PIECE, PIECE + 1, 1408, 1409, 2000, 35_213])
def test_pieces_keep_every_residue_once(length):
    pieces = split_pieces(length)
    assert [i for piece, kept in pieces for i in range(length)[piece][kept]] == list(range(length))
    assert all(piece.stop - piece.start <= PIECE for piece, _ in pieces)


@pytest.mark.parametrize("precision", ["int8", "fp32"])
def test_vectors_do_not_depend_on_the_batch(proteins, precision):
    encoder = CpuEncoder(load_model("fast"), precision)
    sequences = [proteins[0].sequence, "M", *(p.sequence for p in proteins[1:5]), "MKV"]
    for sequence, together in zip(sequences, encoder.encode_batch(sequences), strict=True):
        (alone,) = encoder.encode_batch([sequence])
        for part in ("residues", "windows", "logits"):
            assert np.array_equal(getattr(alone, part), getattr(together, part))


@pytest.mark.parametrize(("precision", "most"), [("fp32", 0.01), ("int8", 0.08)])
def test_the_cpu_encoder_agrees_with_torch_on_a_tuned_trunk(proteins, precision, most):
    """The plain model goes first, so that its converted weights are in the cache."""
    plain = load_model("fast")
    rng = np.random.default_rng(0)
    changes = {
        "layers.0.up.weight.left": rng.normal(0, 0.2, (1280, 4)),
        "layers.0.up.weight.right": rng.normal(0, 0.2, (4, 320)),
        "layers.1.out.weight": rng.normal(0, 0.03, (320, 320)),
        "layers.2.norm1.bias": rng.normal(0, 0.1, 320),
    }
    tuned = replace(plain, weights=plain.weights | stored("trunk", changes))
    sequences = [proteins[0].sequence, (proteins[1].sequence * PIECE)[: PIECE + 1]]
    expected = LanguageEncoder(tuned, CPU, "fp32").encode_batch(sequences)

    def error(model):
        embeddings = CpuEncoder(model, precision).encode_batch(sequences)
        return max(
            np.linalg.norm(getattr(ours, part) * 1.0 - getattr(theirs, part))
            / np.linalg.norm(getattr(theirs, part))
            for ours, theirs in zip(embeddings, expected, strict=True)
            for part in ("residues", "windows", "logits")
        )

    assert error(plain) > 2 * most > 2 * error(tuned)


def test_running_out_of_memory_shrinks_the_batch(proteins):
    encoder, sequences = (
        LanguageEncoder(load_model("fast"), CPU, "int8"),
        [p.sequence[:60] for p in proteins[:6]],
    )
    expected = encoder.encode_batch(sequences)

    def refuse(module, args):
        if len(args[0]) > 2:
            raise torch.OutOfMemoryError

    encoder.trunk.register_forward_pre_hook(refuse)
    for a, b in zip(encoder.encode_batch(sequences), expected, strict=True):
        assert np.array_equal(a.residues, b.residues)


def test_shipped_models_load_and_stay_small():
    assert [load_model(alias).name for alias in ALIASES] == list(ALIASES.values())
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) < 25e6
