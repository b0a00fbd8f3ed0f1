"""How many proteins `annotate` and blastp's best hit give a source for, without their close relatives.

Queries and targets are human proteins with Pfam domains. A call is right if the query and the hit that it
rests on share a Pfam family or clan, so this judges the hit and not the wording of the name.
"""

import argparse
import csv
import gzip
import os
import random
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import homsearch
from homsearch.io.sequences import read_proteins

CLOSE_IDENTITY = 40
EVALUES = (0.001, 0.01)


def read_labels(path):
    labels = defaultdict(set)
    with gzip.open(path, "rt") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            labels[row["protein"]].add(row["family"] if row["clan"] == "-" else row["clan"])
    return labels


def write_fasta(path, proteins, description=""):
    path.write_text("".join(f">{p.id} {description}\n{p.sequence}\n" for p in proteins))
    return path


def blastp(queries, database):
    """(query, target, identity, E-value), each query's best first."""
    options = {
        "check": True,
        "capture_output": True,
        "text": True,
        "env": os.environ | {"BLAST_USAGE_REPORT": "0"},
    }
    subprocess.run(["makeblastdb", "-in", database, "-dbtype", "prot"], **options)
    search = ["blastp", "-query", queries, "-db", database, "-evalue", str(max(EVALUES))]
    table = subprocess.run([*search, "-outfmt", "6 qseqid sseqid pident evalue"], **options).stdout
    return [(q, t, float(identity), float(e)) for q, t, identity, e in map(str.split, table.splitlines())]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder that docs/benchmarks.md describes")
    parser.add_argument("--queries", type=int, default=100)
    parser.add_argument("--targets", type=int, default=2000)
    parser.add_argument("--longest", type=int, default=400, help="residues, of queries and targets")
    parser.add_argument("--effort", default="normal")
    args = parser.parse_args()
    labels = read_labels(args.data / "multidomain/human_pfam_domains.tsv.gz")
    proteins = read_proteins(args.data / "multidomain/human.fa.gz")
    usable = [p for p in proteins if p.id in labels and len(p.sequence) <= args.longest]
    chosen = random.Random(0).sample(usable, args.queries + args.targets)
    targets = chosen[args.queries :]

    with tempfile.TemporaryDirectory() as scratch:
        queries = write_fasta(Path(scratch, "queries.fa"), chosen[: args.queries])
        everything = blastp(queries, write_fasta(Path(scratch, "all.fa"), targets))
        close = {target for _, target, identity, _ in everything if identity > CLOSE_IDENTITY}
        remote = [p for p in targets if p.id not in close]
        database = write_fasta(Path(scratch, "remote.fa"), remote, "Reference protein")
        hits = blastp(queries, database)
        calls = {
            f"blastp, E <= {cut}": {query: target for query, target, _, e in reversed(hits) if e <= cut}
            for cut in EVALUES
        }
        rows = homsearch.annotate(queries, database=database, effort=args.effort)
        calls[f"annotate, {args.effort}"] = {row.query: row.target for row in rows if row.level != "none"}

    print(f"{args.queries} queries, {len(remote)} targets\nmethod\tright\twrong")
    for method, pairs in calls.items():
        wrong = [f"{query}:{target}" for query, target in pairs.items() if not labels[query] & labels[target]]
        print(method, len(pairs) - len(wrong), len(wrong), *wrong, sep="\t")


if __name__ == "__main__":
    main()
