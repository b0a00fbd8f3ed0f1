"""Threads that each take whole jobs: the kernels release the GIL, and small jobs split badly."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor

import numpy as np

from homsearch.runtime.cores import usable_cores
from homsearch.runtime.errors import InputError

Progress = Callable[[int, int], None]  # Called with the work done and the work in all.
Stages = Callable[[str], Progress]  # Makes the callback for a named stage.
_worker = threading.local()  # `cancelled` has an event for each pool that this thread works for.


def no_progress(done: int, total: int) -> None:
    """The library is silent unless it is given a callback."""


def no_stages(stage: str) -> Progress:
    return no_progress


def thread_count(threads: int | None) -> int:
    """`threads`, or the cores that this process may use."""
    if threads is None:
        return usable_cores()
    if threads < 1:
        raise InputError(f"threads is {threads}; choose 1 or more")
    return threads


def set_torch_threads(count: int) -> None:
    """For the calling thread, and only in a process that uses torch."""
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(count)


def in_order[R](futures: Iterable[Future[R]], ahead: Callable[[], int]) -> Iterator[R]:
    """The results of futures that are submitted as they are read, with at most `ahead()` waiting."""
    pending: deque[Future[R]] = deque()
    for future in futures:
        pending.append(future)
        if len(pending) > ahead():
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def stop_if_cancelled() -> None:
    """Call this between the steps of a long job. It ends the job once nobody waits for its result."""
    if any(event.is_set() for event in getattr(_worker, "cancelled", ())):
        raise CancelledError


def ordered_map[T, R](function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Like `map`, reading only a few items ahead."""
    # Freeing one large block raises glibc's threshold for returning memory to the system. Without
    # that, every layer's activations are paged in afresh, which costs a fifth of the speed.
    np.empty(30 << 20, np.uint8)
    torch_threads = sys.modules["torch"].get_num_threads() if "torch" in sys.modules else None
    cancelled = [*getattr(_worker, "cancelled", ()), threading.Event()]

    def start_worker() -> None:
        set_torch_threads(1)
        _worker.cancelled = cancelled

    pool = ThreadPoolExecutor(threads, initializer=start_worker)
    interrupted = False
    try:
        yield from pool.map(function, items, buffersize=8 * threads)
    except KeyboardInterrupt, SystemExit:
        interrupted = True  # A worker may be compiling a kernel, which cannot be stopped.
        raise
    finally:
        cancelled[-1].set()
        pool.shutdown(wait=not interrupted, cancel_futures=True)
        if torch_threads:
            set_torch_threads(torch_threads)


def in_batches[T](items: Iterable[T], size: Callable[[T], int], budget: int) -> Iterator[list[T]]:
    """Group neighbours until their sizes reach `budget`."""
    batch = []
    total = 0
    for item in items:
        batch.append(item)
        total += size(item)
        if total >= budget:
            yield batch
            batch = []
            total = 0
    if batch:
        yield batch
