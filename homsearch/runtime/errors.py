"""Errors whose message is meant for the user: the cause, then the remedy."""

import re


class HomsearchError(Exception):
    """Base of every error that the command line prints as one line."""


class InputError(HomsearchError, ValueError):
    """A file or an option cannot be used."""


class OutputError(HomsearchError, OSError):
    """An output cannot be written, or writing it would destroy something."""


class ModelError(HomsearchError, RuntimeError):
    """A model is missing, unreadable, or not the one that built an index."""


class BadIndexError(HomsearchError, RuntimeError):
    """An index is missing, unfinished, damaged, busy, or from a newer release."""


class ProgramError(HomsearchError, RuntimeError):
    """A program or an optional package that the command needs is missing, or failed."""


# torch, the dynamic loader and Python's threads report a lack of memory in words alone.
_OUT_OF_MEMORY = re.compile(
    "out of memory|allocate memory|not enough memory|bad_alloc|can't start new thread|failed to map segment",
    re.IGNORECASE,
)


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote in one of ours."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
