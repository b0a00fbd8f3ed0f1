"""The forward algorithm of `sweep.py` as a Triton kernel, in logarithms so that nothing overflows.

One program aligns one target. It takes the query in strips of ROWS, and sweeps each along the target.
"""

import numpy as np
import torch
import triton
import triton.language as tl
from numpy.typing import NDArray

from homsearch.align.sweep import WIDTH, Floats, Profile, Words
from homsearch.runtime.arrays import ranges
from homsearch.runtime.devices import Device

ROWS, WARPS = 128, 4
NOTHING = tl.constexpr(-1e30)


@triton.jit
def _plus(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return tl.maximum(a, b) + tl.log2(1 + tl.exp2(-tl.abs(a - b)))


@triton.jit
def _from_above(values: tl.tensor, first: tl.tensor, rows: tl.tensor) -> tl.tensor:
    return tl.where(rows == 0, first, tl.gather(values, tl.maximum(rows - 1, 0), 0))


@triton.jit(do_not_specialize=["length", "columns"])
def _forward(
    query: tl.tensor, shifts: tl.tensor, targets: tl.tensor, bounds: tl.tensor,
    edges: tl.tensor, out: tl.tensor,
    length: int, columns: int, gain: float, gap_open: float, gap_extend: float,
    ROWS: tl.constexpr, WIDTH: tl.constexpr,
) -> None:  # fmt: skip
    """`edges`, (2, columns, 2), passes D and the running Y from a strip's last row to the next strip."""
    number, rows, axes = tl.program_id(0), tl.arange(0, ROWS), tl.arange(0, WIDTH)
    start, end = tl.load(bounds + number), tl.load(bounds + number + 1)
    total, ramp = tl.full([ROWS], NOTHING, tl.float32), rows * gap_extend
    top = 0
    while top < length:
        real = top + rows < length
        vectors = tl.load(query + (top + rows)[None, :] * WIDTH + axes[:, None], real[None, :], 0) * gain
        shift = tl.load(shifts + top + rows, real, NOTHING)
        reading, writing = edges + top // ROWS % 2 * 2 * columns, edges + (top // ROWS + 1) % 2 * 2 * columns
        d, x = tl.full([ROWS], NOTHING, tl.float32), tl.full([ROWS], NOTHING, tl.float32)
        j = start
        while j < end:
            corner = tl.load(reading + 2 * j - 2, (top > 0) & (j > start), NOTHING)
            entering = tl.load(reading + 2 * j + 1, top > 0, NOTHING)
            column = tl.load(targets + j * WIDTH + axes).to(tl.float32)
            m = tl.sum(vectors * column[:, None], 0) + shift + _plus(_from_above(d, corner, rows), 0.0)
            # The ramp turns gaps that decay down the column into a plain running sum.
            leaving = tl.associative_scan(m + ramp, 0, _plus) - gap_open
            leaving = _plus(leaving, entering - gap_extend) - ramp
            d = _plus(_plus(m, x), _from_above(leaving, entering, rows))
            x, total = _plus(m - gap_open, x - gap_extend), _plus(total, m)
            tl.store(writing + 2 * j + 0 * rows, d, rows == ROWS - 1)
            tl.store(writing + 2 * j + 1 + 0 * rows, leaving, rows == ROWS - 1)
            j += 1
        top += ROWS
        tl.debug_barrier()
    highest = tl.max(total, 0)
    tl.store(out + number, highest + tl.log2(tl.sum(tl.exp2(total - highest), 0)))


def forward_many(
    profile: Profile, targets: Words, starts: NDArray[np.int64], ends: NDArray[np.int64], device: Device
) -> Floats:
    """As `sweep.forward_many`. Only the candidates' vectors go to the device."""
    length, sizes = profile.length, ends - starts
    query = np.ascontiguousarray(profile.words.transpose(2, 0, 1).reshape(-1, WIDTH // 4)[:length]).view(
        np.int8
    )
    offsets = profile.offsets[0].reshape(len(profile.words), -1).T.ravel()[:length]
    shifts = (offsets * profile.gain).astype(np.float32)
    arrays = (
        query,
        shifts,
        targets.take(ranges(starts, ends), 0).view(np.int8),
        np.append(0, np.cumsum(sizes)),
    )
    columns = int(sizes.sum())
    edges, bits = torch.empty(4 * columns, device=device), torch.empty(len(sizes), device=device)
    with torch.cuda.device_of(bits):
        _forward[(len(sizes),)](
            *(torch.from_numpy(array).to(device) for array in arrays), edges, bits,
            length, columns, float(profile.gain), float(profile.gap_open), float(profile.gap_extend),
            ROWS, WIDTH, num_warps=WARPS,
        )  # fmt: skip
    return (bits.cpu().numpy() * np.log(2) - np.log(length * sizes)).astype(np.float32)
