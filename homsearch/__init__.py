"""Find distant protein homologs from sequence alone, with q-values. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from homsearch.io.records import Protein
from homsearch.runtime.errors import (
    BadIndexError,
    HomsearchError,
    InputError,
    ModelError,
    OutputError,
    ProgramError,
)

if TYPE_CHECKING:
    from homsearch.engine.hits import Hit, Result
    from homsearch.evaluate.benchmark import benchmark
    from homsearch.index.info import info
    from homsearch.index.merging import merge_indexes
    from homsearch.index.reader import Index
    from homsearch.io.downloads import DownloadError
    from homsearch.report.found import Results
    from homsearch.report.output import write_results
    from homsearch.report.progress import progress_bar
    from homsearch.training.calibrating import calibrate
    from homsearch.training.train import train
    from homsearch.workflows.annotation.domain_calls import Domain, domains
    from homsearch.workflows.annotation.naming import Annotation, annotate
    from homsearch.workflows.catalog import DatabaseInfo, list_databases
    from homsearch.workflows.databases import get_database
    from homsearch.workflows.export import embed
    from homsearch.workflows.families import cluster
    from homsearch.workflows.homolog_sets import homolog_sets
    from homsearch.workflows.indexing import add_to_index, build_index
    from homsearch.workflows.maps import draw_map
    from homsearch.workflows.orthologs import rbh
    from homsearch.workflows.searching import query, search

__version__ = "0.4.0"
__all__ = [
    "Annotation", "BadIndexError", "DatabaseInfo", "Domain", "DownloadError", "Hit", "HomsearchError",
    "Index", "InputError", "ModelError", "OutputError", "ProgramError", "Protein", "Result", "Results",
    "add_to_index", "annotate", "benchmark", "build_index", "calibrate", "cluster", "domains", "draw_map",
    "embed", "get_database", "homolog_sets", "info", "list_databases", "merge_indexes", "progress_bar",
    "query", "rbh", "search", "train", "write_results",
]  # fmt: skip

# Imported on first use, so that `homsearch --help` does not wait for torch.
_HOMES = {
    "io.downloads": ["DownloadError"],
    "workflows.catalog": ["DatabaseInfo", "list_databases"],
    "workflows.databases": ["get_database"],
    "workflows.annotation.naming": ["Annotation", "annotate"],
    "workflows.annotation.domain_calls": ["Domain", "domains"],
    "workflows.homolog_sets": ["homolog_sets"],
    "evaluate.benchmark": ["benchmark"],
    "workflows.export": ["embed"],
    "workflows.maps": ["draw_map"],
    "workflows.families": ["cluster"],
    "workflows.orthologs": ["rbh"],
    "engine.hits": ["Hit", "Result"],
    "workflows.indexing": ["add_to_index", "build_index"],
    "index.merging": ["merge_indexes"],
    "index.reader": ["Index"],
    "report.progress": ["progress_bar"],
    "report.found": ["Results"],
    "index.info": ["info"],
    "workflows.searching": ["query", "search"],
    "report.output": ["write_results"],
    "training.calibrating": ["calibrate"],
    "training.train": ["train"],
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"homsearch.{module}"), name)
    raise AttributeError(f"module 'homsearch' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
