"""Helpers that the benchmark scripts share."""

import argparse
import subprocess
import tempfile
from pathlib import Path

from homsearch.index.reader import Index
from homsearch.index.shard import Shard, write_shard
from homsearch.index.writer import Writer
from homsearch.models.encoder import Encoder
from homsearch.runtime.devices import choose_device
from homsearch.runtime.parallel import thread_count


def arguments(description, checks, model="default"):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the data folder that docs/benchmarks.md describes")
    parser.add_argument("work", type=Path, help="a folder for indexes and hit tables, kept between runs")
    parser.add_argument("checks", nargs="*", default=list(checks), help=f"some of: {', '.join(checks)}")
    parser.add_argument("--model", default=model)
    parser.add_argument("--part", default="test", choices=["validation", "test"], help="which SCOPe queries")
    parser.add_argument("--iterations", type=int)
    parser.add_argument(
        "--uniprot", default="/usr/share/doc/mmseqs2/example-data/DB.fasta.gz", help="unlabelled proteins"
    )
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    args.options = {"iterations": args.iterations} if args.iterations else {}
    args.database = args.data / "scope40/database.fa.gz"
    args.queries = args.data / f"scope40/{args.part}_queries.fa.gz"
    return args


def index_of(args, name, proteins):
    from homsearch import build_index

    return build_index(proteins, index=args.work / f"{name}-{Path(args.model).name}", model=args.model)


def part_of(index, numbers, encoder=None, compact=False):
    """A temporary index of some of an index's proteins, calibrated afresh but not embedded again."""
    scratch = tempfile.TemporaryDirectory()
    path = Path(scratch.name) / f"shard-{0:024x}.h5"
    writer = Writer(
        path.parent,
        index.model,
        encoder or Encoder(index.model, choose_device("auto")),
        thread_count(None),
        compact,
    )
    write_shard(path, *zip(*map(index.database.read, numbers), strict=True), writer.codebooks)
    writer.commit([Shard(path)], "", [])
    part = Index(path.parent)
    part.owner = scratch
    return part


def write_fasta(path, proteins):
    path.write_text("".join(f">{p.id} {p.description}\n{p.sequence}\n" for p in proteins))
    return path


def call(*words):
    subprocess.run(list(map(str, words)), check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def show(name, **figures):
    values = (
        f"{key} {value:.4g}" if isinstance(value, float) else f"{key} {value}"
        for key, value in figures.items()
    )
    print(f"{name}:", ", ".join(values), flush=True)
