"""Sharing work among the workers of a Dask cluster."""

import logging
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from typing import Any

from homsearch.runtime.errors import ProgramError
from homsearch.runtime.extras import optional
from homsearch.runtime.parallel import in_order, set_torch_threads

log = logging.getLogger(__name__)
CONNECT_SECONDS = 10
_opened: dict[Hashable, Any] = {}
_opening = threading.Lock()


def kept_open[T](key: Hashable, make: Callable[[], T]) -> T:
    """On a worker: the model or index that its tasks share, loaded once."""
    with _opening:
        if key not in _opened:
            _opened.clear()
            _opened[key] = make()
        set_torch_threads(1)  # Dask runs a task on each core.
        return _opened[key]


def remote_map[T, R](
    scheduler: str, function: Callable[[Any, T], R], common: Any, items: Iterable[T]
) -> Iterator[R]:
    """`function(common, item)` for each item, in order. Dask gives a lost worker's tasks to the others."""
    dask = optional("distributed", "--scheduler")
    try:
        client = dask.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ProgramError(f"cannot reach the Dask scheduler {scheduler}: {error}") from None
    with client:
        if not client.nthreads():
            log.info("waiting for a worker to join %s", scheduler)
        shared = client.submit(lambda: common, pure=False)
        futures = (client.submit(partial(_call, function, item), shared, pure=False) for item in items)
        try:
            yield from in_order(futures, lambda: 8 + 4 * sum(client.nthreads().values()))
        except (dask.KilledWorker, dask.client.FutureCancelledError) as error:
            raise ProgramError(f"the cluster at {scheduler} failed ({error}); run this again") from None


def _call[T, R](function: Callable[[Any, T], R], item: T, common: Any) -> R:
    """Bound inside a `partial`, an item's strings and tuples cannot be taken for Dask's own keys."""
    return function(common, item)
