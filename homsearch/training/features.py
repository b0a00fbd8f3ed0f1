"""Trunk output for training batches: computed once and kept on disk, or afresh with gradients."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from homsearch.encoders.esm import Trunk
from homsearch.encoders.head import Head
from homsearch.parallel import Progress, in_batches, ordered_map
from homsearch.training.examples import Examples

STEPS = 24  # Int8 steps in one standard deviation.


class Crop(NamedTuple):
    slot: int
    start: int
    end: int


class CachedFeatures:
    """A frozen trunk's standardised output, as int8 in a memory-mapped file."""

    def __init__(self, rows: np.ndarray, examples: Examples, device: torch.device) -> None:
        self.rows, self.device = rows, device
        self.offsets = np.cumsum([0, *map(len, examples.tokens)])

    def __call__(self, crops: Sequence[Crop]) -> Tensor:
        parts = [
            self.rows[self.offsets[slot] + start : self.offsets[slot] + end] for slot, start, end in crops
        ]
        return torch.from_numpy(np.concatenate(parts)).to(self.device).bfloat16().mul_(1 / STEPS)


class LiveFeatures:
    """The output of a trunk that is being trained."""

    def __init__(self, trunk: Trunk, head: Head, examples: Examples) -> None:
        self.trunk, self.head, self.tokens = trunk, head, examples.tokens

    def __call__(self, crops: Sequence[Crop]) -> Tensor:
        return self.head.standardise(self.trunk([self.tokens[slot][start:end] for slot, start, end in crops]))


def fit_standardisation(trunk: Trunk, head: Head, examples: Examples) -> None:
    """Set a new head's mean and deviation from a sample."""
    sample = examples.tokens[:: max(1, len(examples.tokens) // 64)]
    with torch.no_grad():
        output = torch.cat([trunk([tokens]) for tokens in sample])
    head.mean.copy_(output.mean(0))
    head.deviation.copy_(output.std(0) + 1e-3)


def cache_features(
    trunk: Trunk, head: Head, examples: Examples, folder: Path, *, threads: int, progress: Progress
) -> CachedFeatures:
    """Embed the examples into `folder`, going on from where an earlier run stopped."""
    offsets = np.cumsum([0, *map(len, examples.tokens)])
    digest = hashlib.sha256(np.concatenate([*examples.tokens, [run.stop for run in examples.runs]]).tobytes())
    digest.update(head.mean.cpu().numpy().tobytes())  # Differs between trunks and their layers.
    path = folder / f"features-{digest.hexdigest()[:16]}.int8"
    width, total = len(head.mean), int(offsets[-1])

    @torch.no_grad()
    def embed(runs: list[range]) -> bytes:
        output = head.standardise(trunk([np.concatenate(examples.tokens[r.start : r.stop]) for r in runs]))
        return output.mul_(STEPS).round_().clamp_(-127, 127).to("cpu", torch.int8).numpy().tobytes()

    with path.open("ab") as file:
        todo = [run for run in examples.runs if offsets[run.stop] * width > file.tell()]
        done = int(offsets[todo[0].start]) if todo else total
        file.truncate(done * width)
        batches = in_batches(todo, lambda r: int(offsets[r.stop] - offsets[r.start]), trunk.batch_tokens)
        for block in ordered_map(embed, batches, threads):
            done += file.write(block) // width
            progress(done, total)
    return CachedFeatures(np.memmap(path, np.int8, "r", shape=(total, width)), examples, head.mean.device)
