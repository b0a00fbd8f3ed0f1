"""Where `homsearch databases get` keeps its indexes, so that a name like `swissprot` finds one."""

import os
from pathlib import Path

import platformdirs

from homsearch.runtime.errors import BadIndexError

DATABASES_VARIABLE = "HOMSEARCH_DATABASES"
DATABASE_NAMES = ("swissprot", "uniref50", "pfam", "pdb", "scope", "cath")


def database_folder(name: str) -> Path:
    """Where this database is, or will be once it is fetched."""
    usual = platformdirs.user_data_path("homsearch", appauthor=False) / "databases"
    return Path(os.environ.get(DATABASES_VARIABLE) or usual) / name


def named_index(place: str | Path) -> Path:
    """The folder that `place` means. A file, or an index of the user's own, comes before a database's name.

    Raises:
        BadIndexError: If it names a database that has not been fetched.
    """
    path = Path(place)
    is_own = path.is_file() or any((path / mark).is_file() for mark in ("manifest.json", "unfinished.json"))
    if str(place) not in DATABASE_NAMES or is_own:
        return path
    folder = database_folder(str(place))
    if not (folder / "manifest.json").is_file():
        raise BadIndexError(f"the database {place} is not installed; run `homsearch databases get {place}`")
    return folder
