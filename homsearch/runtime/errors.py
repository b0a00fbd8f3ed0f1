"""Errors whose message is meant for the user: the cause, then the remedy."""


class HomsearchError(Exception):
    """Base of every error that the command line prints as one line."""


class InputError(HomsearchError, ValueError):
    """A file or an option cannot be used."""


class ModelError(HomsearchError, RuntimeError):
    """A model is missing, unreadable, or not the one that built an index."""


class BadIndexError(HomsearchError, RuntimeError):
    """An index is missing, unfinished, damaged, busy, or from a newer release."""


class ProgramError(HomsearchError, RuntimeError):
    """A program or an optional package that the command needs is missing, or failed."""
