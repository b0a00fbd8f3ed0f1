"""Threads that each take whole jobs: the kernels release the GIL, and small jobs split badly."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch

from homsearch.runtime.errors import InputError

T = TypeVar("T")
R = TypeVar("R")
Progress = Callable[[int, int], None]  # Called with the work done and the work in all.
Stages = Callable[[str], Progress]  # Makes the callback for a named stage.


def no_progress(done: int, total: int) -> None:
    """The library is silent unless it is given a callback."""


def no_stages(stage: str) -> Progress:
    return no_progress


def thread_count(threads: int | None) -> int:
    """`threads`, or the cores that this process may use."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if threads < 1:
        raise InputError(f"threads is {threads}; choose 1 or more")
    return threads


def in_order(futures: Iterable[Future[R]], ahead: Callable[[], int]) -> Iterator[R]:
    """The results of futures that are submitted as they are read, with at most `ahead()` waiting."""
    pending: deque[Future[R]] = deque()
    for future in futures:
        pending.append(future)
        if len(pending) > ahead():
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def ordered_map(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Like `map`, reading only a few items ahead."""
    # Freeing one large block raises glibc's threshold for returning memory to the system. Without
    # that, every layer's activations are paged in afresh, which costs a fifth of the speed.
    np.empty(30 << 20, np.uint8)
    before = torch.get_num_threads()
    pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield from in_order((pool.submit(function, item) for item in items), lambda: 8 * threads)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(before)


def in_batches(items: Iterable[T], size: Callable[[T], int], budget: int) -> Iterator[list[T]]:
    """Group neighbours until their sizes reach `budget`."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += size(item)
        if total >= budget:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
