"""Differentiable alignment scores of every pair in a batch, on the search's own int8 kernel."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from homsearch.align import UNIT, Scoring
from homsearch.align.sweep import (
    BEFORE,
    LOGS,
    MATCH,
    WIDTH,
    Floats,
    Profile,
    forward_many,
    start_state,
    stripe,
    sweep,
)
from homsearch.runtime import simd
from homsearch.runtime.kernels import kernel
from homsearch.runtime.parallel import ordered_map
from homsearch.runtime.simd import LANES, load, store

FAINT = -9.0  # Matches with a probability under 2**FAINT pass no gradient.
GRADIENT_PAIRS = 2.5  # Pairs for each sequence that the backward pass aligns, on average.


@kernel
def _mirror(profile: Profile) -> Profile:
    """The query backwards, padding included, so that each cell's twin is at the mirrored address."""
    words, offsets = profile.words[::-1, :, ::-1].copy(), profile.offsets[:, ::-1].copy()
    starts = profile.starts[::-1].copy()
    return Profile(words, starts, offsets, profile.length, profile.gain, profile.gap_open, profile.gap_extend)


@kernel
def _add_gradients(
    vectors: NDArray[np.int8],
    bounds: NDArray[np.int64],
    costs: Floats,
    pairs: NDArray[np.int64],
    weights: Floats,
) -> tuple[Floats, float]:
    """For each residue, the weighted sum of the vectors that it matches; and the total weight."""
    values, words = vectors.astype(np.float32), vectors.view(np.int32)
    out, mass, unmasked = np.zeros_like(values), 0.0, np.empty(0, np.int32)
    longest = np.diff(bounds).max()
    room = simd.aligned_empty(6 * longest * (longest + LANES))
    for p in range(len(pairs)):
        a, b = bounds[pairs[p, 0]], bounds[pairs[p, 1]]
        profile = stripe(vectors[a : bounds[pairs[p, 0] + 1]], costs)
        target, segments = words[b : bounds[pairs[p, 1] + 1]], len(profile.words)
        m, n = len(target), segments * LANES
        cells = room[: 6 * m * n].reshape(2, m, 3, n)
        total, _ = sweep(LOGS, profile, target, unmasked, start_state(LOGS, profile), cells[0])
        sweep(LOGS, _mirror(profile), target[::-1].copy(), unmasked, start_state(LOGS, profile), cells[1])
        for j in range(m):
            ahead, behind = cells[0, j, MATCH], cells[1, m - 1 - j, BEFORE]
            for place in range(n):
                bits = simd.item(ahead, place) + simd.item(behind, n - 1 - place) - total
                if bits > FAINT:
                    i = place % LANES * segments + place // LANES
                    if i < profile.length:
                        weight, x, y = (
                            weights[p] * np.exp2(np.float32(bits)),
                            (a + i) * WIDTH,
                            (b + j) * WIDTH,
                        )
                        store(out, x, load(out, x, WIDTH) + load(values, y, WIDTH) * weight)
                        store(out, y, load(out, y, WIDTH) + load(values, x, WIDTH) * weight)
                        mass += weight
    return out, mass


class AllPairs(torch.autograd.Function):
    """(vectors, scale, shift, bounds, threads) to a symmetric matrix of scores with a zero diagonal.

    Most pairs are easy and have almost no gradient, so the backward pass aligns a sample of them,
    drawn in proportion to their gradient and weighted to stay unbiased.
    """

    @staticmethod
    def forward(
        ctx: Any, vectors: Tensor, scale: Tensor, shift: Tensor, bounds: np.ndarray, threads: int
    ) -> Tensor:
        rounded = (vectors * UNIT).round().to("cpu", torch.int8).numpy()
        scoring, count = Scoring(float(scale), float(shift)), len(bounds) - 1
        ctx.state = rounded, scoring, bounds, threads
        scores = np.zeros((count, count), np.float32)

        def fill(first: int) -> None:
            for a in range(first, count, threads):
                profile = scoring.profile(rounded[bounds[a] : bounds[a + 1]])
                scores[a, :a] = forward_many(profile, rounded.view(np.int32), bounds[:a], bounds[1 : a + 1])

        list(ordered_map(fill, range(threads), threads))
        return torch.from_numpy(scores + scores.T).to(vectors.device)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:  # type: ignore[override]
        rounded, scoring, bounds, threads = ctx.state
        weights = (gradient + gradient.T).tril(-1).cpu()
        chance = (weights.abs() * (GRADIENT_PAIRS * len(weights) / (weights.abs().sum() + 1e-20))).clamp(
            max=1
        )
        drawn = torch.rand_like(chance) < chance
        pairs, boosted = drawn.nonzero().numpy(), (weights[drawn] / chance[drawn]).numpy()

        def part(k: int) -> tuple[Floats, float]:
            return _add_gradients(
                rounded, bounds, scoring.costs, pairs[k::threads].copy(), boosted[k::threads].copy()
            )

        sums, masses = zip(*ordered_map(part, range(threads), threads), strict=True)
        matched = torch.from_numpy(sum(sums)) / UNIT
        by_scale = (matched * torch.from_numpy(rounded)).sum() / UNIT / 2
        results = matched * scoring.scale, by_scale, torch.tensor(-sum(masses))
        return *(result.to(gradient.device) for result in results), None, None
