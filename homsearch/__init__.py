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
    from homsearch.index.build import add_to_index, build_index, merge_indexes
    from homsearch.index.info import info
    from homsearch.index.reader import Index
    from homsearch.report.found import Results
    from homsearch.report.output import write_results
    from homsearch.training.calibrating import calibrate
    from homsearch.training.train import train
    from homsearch.workflows.export import embed
    from homsearch.workflows.families import cluster, rbh
    from homsearch.workflows.homolog_sets import homolog_sets
    from homsearch.workflows.maps import draw_map
    from homsearch.workflows.searching import query, search

__version__ = "0.4.0"
__all__ = [
    "BadIndexError", "Hit", "HomsearchError", "Index", "InputError", "ModelError", "OutputError",
    "ProgramError", "Protein", "Result", "Results", "add_to_index", "benchmark", "build_index", "calibrate",
    "cluster", "draw_map", "embed", "homolog_sets", "info", "merge_indexes", "query", "rbh", "search",
    "train", "write_results",
]  # fmt: skip

# Imported on first use, so that `homsearch --help` does not wait for torch.
_HOMES = {
    "workflows.homolog_sets": ["homolog_sets"],
    "evaluate.benchmark": ["benchmark"],
    "workflows.export": ["embed"],
    "workflows.maps": ["draw_map"],
    "workflows.families": ["cluster", "rbh"],
    "engine.hits": ["Hit", "Result"],
    "index.build": ["add_to_index", "build_index", "merge_indexes"],
    "index.reader": ["Index"],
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
