"""Compiling a search's kernels on the other cores, during a first run.

numba compiles one function at a time, so each helper is a process. Helpers only fill the cache: the command
compiles whatever it does not find there, and never waits for them.
"""

import atexit
import os
import subprocess
import sys
from contextlib import suppress
from functools import cache
from typing import Any

from homsearch.cli.process import prepare_libraries
from homsearch.runtime.cache import cache_folder
from homsearch.runtime.cores import usable_cores
from homsearch.runtime.first_use import Wait

MOST_HELPERS = 3  # More would mostly repeat each other's work on the kernels' common parts.


def usual_kernels() -> dict[str, list[tuple[Any, ...]]]:
    """The kernels that are slowest to compile, each with its arguments' types, in the order of first use."""
    import numpy as np
    from numba import typeof, types

    from homsearch.align import blosum, regions, scan, sweep
    from homsearch.models.esm import cpu_attention, cpu_linear

    def arrays(dtype: Any) -> dict[int, Any]:
        return {dimensions: types.Array(dtype, dimensions, "C") for dimensions in range(1, 5)}

    i8, u8, i32, i64 = map(arrays, (types.int8, types.uint8, types.int32, types.int64))
    f32, f64 = map(arrays, (types.float32, types.float64))
    number = types.int64
    matrix = i8[3], i64[2], i32[3], f32[1], f32[1]
    nothing = np.empty(0, np.int32)
    profile = typeof(sweep.Profile(nothing[:, None, None], nothing, nothing[:, None], 0, 0.0, 0.0, 0.0))
    return {
        "encoder": [
            (cpu_linear._round_rows, f32[2], f32[1], f32[1], number, number, u8[2], f32[1]),
            (cpu_linear._multiply, i32[2], f32[1], *matrix, types.bool, f32[2], f32[2]),
            (cpu_attention._attend, f32[4], i64[1], f32[2], f32[2], f32[2]),
        ],
        "search": [
            (scan.scan, i8[2], number, number, u8[1].copy(readonly=True), i64[1], i64[1]),
            (blosum.composition, i32[1]),
            (blosum.path_scores, i8[2], i32[1], f64[1], i32[1], i32[2]),
            (regions.find_regions, profile, i32[2], i32[1], i64[1], i32[2], types.float64),
            (sweep.forward_many, profile, i32[2], i64[1], i64[1]),
            (regions.letter_scores, i8[2], i32[1], i64[1], i32[2]),
            (regions.vector_scores, i8[2], f32[1], i32[2], i64[1], i32[2]),
        ],
    }  # fmt: skip


def _end(helper: subprocess.Popen[bytes]) -> None:
    helper.kill()
    helper.wait()


def _start(group: str, share: int, shares: int) -> None:
    words = [
        sys.executable,
        "-P",
        "-c",
        f"import {__name__} as helper; helper.run({group!r}, {share}, {shares})",
    ]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}  # So that it finds this copy of the package.
    nowhere = subprocess.DEVNULL
    with suppress(OSError):
        atexit.register(_end, subprocess.Popen(words, env=env, stdin=nowhere, stdout=nowhere, stderr=nowhere))


@cache
def _start_search_helpers() -> None:
    count = min(usable_cores() - 1, MOST_HELPERS)
    for share in range(count):
        _start("search", share, count)


def start_helpers(wait: Wait) -> None:
    """A download leaves the command's own core idle too, so the encoder's kernels then get a helper."""
    if cache_folder("kernels"):
        if wait == "download":
            _start("encoder", 0, 1)
        _start_search_helpers()


def run(group: str, share: int, shares: int) -> None:
    """A helper's whole work."""
    prepare_libraries()
    # Backwards, so that a helper and the command do not take up the same kernel until they meet.
    for kernel, *arguments in usual_kernels()[group][::-1][share::shares]:
        kernel.compile(tuple(arguments))
