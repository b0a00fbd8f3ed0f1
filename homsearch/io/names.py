"""Telling apart proteins that share an identifier."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count


def spare_names(name: str, is_taken: Callable[[str], bool]) -> Iterator[str]:
    """The names for the second, third and later proteins called `name`: `name#2`, `name#3` and so on.

    `is_taken` says whether some protein has a name as its own identifier, which it then keeps. It need not
    know the names given out here, because those of two identifiers cannot coincide.
    """
    return (spare for number in count(2) if not is_taken(spare := f"{name}#{number}"))


def distinct_names(names: Sequence[str]) -> list[str]:
    """Rename repeats, so that `x`, `x`, `x#2` become `x`, `x#3`, `x#2`."""
    is_taken = set(names).__contains__
    spares: dict[str, Iterator[str] | None] = {}
    distinct = []
    for name in names:
        if name in spares:
            spares[name] = unused = spares[name] or spare_names(name, is_taken)
            distinct.append(next(unused))
        else:
            spares[name] = None
            distinct.append(name)
    return distinct
