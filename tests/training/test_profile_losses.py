import numpy as np
import torch
from conftest import DATA

from homsearch.align.profiles import STANDARD, codes
from homsearch.io.sets import read_sets
from homsearch.models.esm.network import tokenise
from homsearch.training.batches import Batch, Sampler
from homsearch.training.examples import make_examples
from homsearch.training.objective import Encoded
from homsearch.training.profiles import ProfileObjective
from homsearch.training.structures import Structures


def test_a_profile_pays_for_the_very_letters_that_a_decoy_matches():
    rng = np.random.default_rng(0)
    examples = make_examples(read_sets(DATA / "sets.fa", fewest=2), [], rng)
    motif = "WCHWMYCFWH"
    objective = ProfileObjective(Sampler(examples, Structures(), 2), [motif[::-1]], 1)
    wanted = torch.from_numpy(codes(motif)[:, None] == STANDARD)
    batch = Batch([None], [tokenise("X" * len(motif))], np.empty((0, 2)))

    def loss(logits):
        return objective.unlabelled(batch, Encoded(None, None, logits, None), wanted.float(), rng)["decoys"]

    logits = (4.0 * wanted).requires_grad_()
    assert loss(logits) > 100 * loss(torch.zeros_like(logits))
    loss(logits).backward()
    assert torch.equal(logits.grad.argmax(1), wanted.int().argmax(1))
