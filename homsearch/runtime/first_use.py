"""The waits that come only once after installing."""

import logging
from collections.abc import Callable
from typing import Literal

log = logging.getLogger(__name__)
Wait = Literal["download", "compilation"]
listeners: list[Callable[[Wait], None]] = []  # The command line puts such a wait to use.


def announce(wait: Wait, doing: str) -> None:
    log.info("%s (first use only)", doing)
    for listener in listeners:
        listener(wait)
