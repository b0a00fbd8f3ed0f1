"""Trunk output for training batches: computed once and kept on disk, or afresh with gradients."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from homsearch.models.esm.head import Head
from homsearch.models.esm.precision import best_precision
from homsearch.models.esm.trunk import Trunk
from homsearch.runtime.arrays import ranges
from homsearch.runtime.devices import exclusive
from homsearch.runtime.parallel import Progress, in_batches, ordered_map
from homsearch.training.examples import Examples
from homsearch.training.precision import training_dtype

STEPS = 24  # Int8 steps in one standard deviation.


class Crop(NamedTuple):
    slot: int
    start: int
    end: int


class CachedFeatures:
    """A frozen trunk's standardised output, as int8 in a memory-mapped file or a GPU's memory."""

    def __init__(self, rows: Tensor, examples: Examples, device: torch.device) -> None:
        self.rows, self.device = rows, device
        self.offsets = np.cumsum([0, *map(len, examples.tokens)])

    def __call__(self, crops: Sequence[Crop]) -> Tensor:
        slots, starts, ends = np.array(crops).T
        chosen = torch.from_numpy(ranges(self.offsets[slots] + starts, self.offsets[slots] + ends))
        rows = self.rows.index_select(0, chosen.to(self.rows.device)).to(self.device)
        return rows.to(training_dtype(self.device)).mul_(1 / STEPS)


class LiveFeatures:
    """The output of a trunk that is being trained."""

    def __init__(self, trunk: Trunk, head: Head, examples: Examples) -> None:
        self.trunk, self.head, self.tokens = trunk, head, examples.tokens
        self.halved = best_precision(head.mean.device) == "bf16"

    def __call__(self, crops: Sequence[Crop]) -> Tensor:
        with torch.autocast("cuda", torch.bfloat16) if self.halved else nullcontext():
            output = self.trunk([self.tokens[slot][start:end] for slot, start, end in crops])
        return self.head.standardise(output)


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
    width, total, device = len(head.mean), int(offsets[-1]), head.mean.device

    @torch.no_grad()
    def embed(runs: list[range]) -> Tensor:
        with exclusive(device):
            output = head.standardise(
                trunk([np.concatenate(examples.tokens[r.start : r.stop]) for r in runs])
            )
            rounded = output.mul_(STEPS).round_().clamp_(-127, 127).to(torch.int8)
            return rounded if device.type == "cuda" else rounded.cpu()

    def blocks(runs: list[range]) -> Iterator[tuple[int, Tensor]]:
        """Each block's first row and its rows."""
        done = int(offsets[runs[0].start]) if runs else total
        batches = in_batches(runs, lambda r: int(offsets[r.stop] - offsets[r.start]), trunk.batch_tokens)
        for block in ordered_map(embed, batches, threads if device.type == "cpu" else 1):
            yield done, block
            done += len(block)
            progress(done, total)

    if device.type == "cuda" and 2 * total * width < torch.cuda.mem_get_info(device)[0]:
        rows = torch.empty(total, width, dtype=torch.int8, device=device)
        for first, block in blocks(examples.runs):
            rows[first : first + len(block)] = block
        return CachedFeatures(rows, examples, device)
    with path.open("ab") as file:
        for first, block in blocks([run for run in examples.runs if offsets[run.stop] * width > file.tell()]):
            file.truncate(first * width)  # A kill may have left half a run.
            file.write(block.cpu().numpy().tobytes())
    return CachedFeatures(
        torch.from_numpy(np.memmap(path, np.int8, "r+", shape=(total, width))), examples, device
    )
