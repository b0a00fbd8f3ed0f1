"""Find distant protein homologs from sequence alone, with q-values. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from homsearch.errors import HomsearchError
from homsearch.sequences import Protein

if TYPE_CHECKING:
    from homsearch.disorder.homolog_sets import homolog_sets
    from homsearch.evaluate.benchmark import benchmark
    from homsearch.export import embed
    from homsearch.families import cluster, rbh
    from homsearch.hits import Hit, Result
    from homsearch.index.build import add_to_index, build_index, merge_indexes
    from homsearch.index.info import info
    from homsearch.jobs import query, search
    from homsearch.maps import draw_map
    from homsearch.report.output import write_results
    from homsearch.training.train import train

__all__ = [
    "Hit", "HomsearchError", "Protein", "Result", "add_to_index", "benchmark", "build_index", "cluster",
    "draw_map", "embed", "homolog_sets", "info", "merge_indexes", "query", "rbh", "search", "train",
    "write_results",
]  # fmt: skip

# Imported on first use, so that `homsearch --help` does not wait for torch.
_HOMES = {
    "disorder.homolog_sets": ["homolog_sets"],
    "evaluate.benchmark": ["benchmark"],
    "export": ["embed"],
    "maps": ["draw_map"],
    "families": ["cluster", "rbh"],
    "hits": ["Hit", "Result"],
    "index.build": ["add_to_index", "build_index", "merge_indexes"],
    "index.info": ["info"],
    "jobs": ["query", "search"],
    "report.output": ["write_results"],
    "training.train": ["train"],
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"homsearch.{module}"), name)
    raise AttributeError(f"module 'homsearch' has no attribute {name!r}")
