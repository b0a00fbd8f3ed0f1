"""What produced a result, for the outputs that have room to say so."""

from dataclasses import asdict
from importlib import import_module

from homsearch.index.reader import Index
from homsearch.options import Options

type Provenance = dict[str, str]  # Each value is one line.


def program() -> str:
    # The package imports this module, so its version is looked up only when it is needed.
    return f"homsearch {import_module('homsearch').__version__}"


def database_of(index: Index) -> str:
    """Names without their folders, which a shared report should not give away."""
    places = index.folders if index.owner is None else index.sources
    names = ", ".join(place.resolve().name for place in places) or "unnamed"
    return (
        f"{' '.join(names.split())} ({len(index.database):,} proteins, {index.database.residues:,} residues)"
    )


def _flag(name: str, value: object) -> str:
    return f"--{name.replace('_', '-')}" + ("" if value is True else f" {value}")


def provenance(index: Index, options: Options) -> Provenance:
    """The release, model, database and options of a search of `index`."""
    settings = asdict(options)
    if options.evalue is None:
        settings["qvalue"] = options.limit
    return {
        "Program": program(),
        "Model": f"{index.manifest.model or 'trained by the user'} ({index.manifest.model_checksum})",
        "Database": database_of(index),
        "Options": " ".join(_flag(name, value) for name, value in settings.items() if value),
    }
