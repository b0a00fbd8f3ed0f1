"""Helpers that the benchmark scripts share."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from homsearch import build_index
from homsearch.index.reader import Index
from homsearch.index.shard import Shard, write_shard
from homsearch.index.writer import Writer
from homsearch.runtime.parallel import thread_count

THREADS = thread_count(None)
HOMSEARCH = [sys.executable, "-m", "homsearch"]
PEER_NAMES = ["mmseqs2", "diamond", "blastp", "psiblast", "phmmer", "jackhmmer", "jackhmmer5"]


def arguments(description, checks, model="default"):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the data folder that docs/benchmarks.md describes")
    parser.add_argument("work", type=Path, help="a folder for indexes and hit tables, kept between runs")
    parser.add_argument("checks", nargs="*", default=list(checks), help=f"some of: {', '.join(checks)}")
    parser.add_argument("--model", default=model)
    parser.add_argument("--part", default="test", choices=["validation", "test"], help="which SCOPe queries")
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--iterations", type=int)
    parser.add_argument("--peers", nargs="*", default=PEER_NAMES, choices=PEER_NAMES)
    parser.add_argument("--every", type=int, default=10, help="of the queries, time one in so many")
    parser.add_argument("--swissprot", type=Path, help="Swiss-Prot as FASTA (buried.py)")
    parser.add_argument(
        "--uniprot", default="/usr/share/doc/mmseqs2/example-data/DB.fasta.gz", help="unlabelled proteins"
    )
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    args.options = {"effort": args.effort} | ({"iterations": args.iterations} if args.iterations else {})
    args.database = args.data / "scope40/database.fa.gz"
    args.queries = args.data / f"scope40/{args.part}_queries.fa.gz"
    return args


def index_of(args, name, proteins, vectors=True):
    return build_index(
        proteins, index=args.work / f"{name}-{Path(args.model).name}", model=args.model, vectors=vectors
    )


def part_of(index, numbers, compact=False):
    """A temporary index of some of an index's proteins, which are not embedded again."""
    scratch = tempfile.TemporaryDirectory()
    path = Path(scratch.name) / f"shard-{0:024x}.h5"
    writer = Writer(
        path.parent,
        index.model,
        None,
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


def seconds(function, *args):
    started = time.perf_counter()
    function(*args)
    return time.perf_counter() - started


def peak(*words):
    """A command's peak memory. A small process starts it, or it would inherit this one's peak."""
    script = (
        "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, *map(str, words)], text=True)
    return {"peak_megabytes": int(output.split()[-1]) // 1024}
