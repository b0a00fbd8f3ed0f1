"""The established search programs. Each takes a file of queries, a database and a table to write."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from common import THREADS, call, write_fasta

from homsearch.io.sequences import read_proteins


def prepare(database):
    """Make the peers' own databases beside a FASTA file, outside the time of their searches."""
    if not database.with_name(f"{database.name}.pin").exists():
        call("makeblastdb", "-in", database, "-dbtype", "prot")
    if shutil.which("diamond") and not database.with_suffix(".dmnd").exists():
        call("diamond", "makedb", "--in", database, "-d", database.with_suffix(".dmnd"))


def mmseqs(queries, database, out):
    options = "-s", 7.5, "-e", 10000, "--max-seqs", 4000, "--threads", THREADS
    call("mmseqs", "easy-search", queries, database, out, out.with_suffix(".tmp"), *options)


def _in_parts(queries, out, run):
    """These programs' own threads gain little, so each core gets a process."""
    proteins = list(read_proteins(queries))
    parts = [write_fasta(out.with_suffix(f".{k}.fa"), proteins[k::THREADS]) for k in range(THREADS)]
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(lambda part: run(part, part.with_suffix(".out")), parts))
    return "".join(part.with_suffix(".out").read_text() for part in parts)


def _blast(*program):
    def search(queries, database, out):
        options = "-db", database, "-outfmt", 7, "-evalue", 100
        out.write_text(
            _in_parts(queries, out, lambda part, to: call(*program, "-query", part, "-out", to, *options))
        )

    return search


def _hmmer(rounds, queries, database, out):
    text = _in_parts(
        queries,
        out,
        lambda part, to: call(
            "jackhmmer", "-N", rounds, "--cpu", 0, "--noali", "--tblout", to, part, database
        ),
    )
    rows = (line.split() for line in text.splitlines() if not line.startswith("#"))
    out.write_text("query\ttarget\tevalue\n" + "".join(f"{row[2]}\t{row[0]}\t{row[4]}\n" for row in rows))


def _diamond(queries, database, out):
    options = "--ultra-sensitive", "-e", 100, "-k", 0, "-p", THREADS
    call("diamond", "blastp", "-q", queries, "-d", database.with_suffix(".dmnd"), "-o", out, *options)


PEERS = {
    "mmseqs2": mmseqs,
    "diamond": _diamond,
    "blastp": _blast("blastp"),
    "psiblast": _blast("psiblast", "-num_iterations", 3),
    "phmmer": partial(_hmmer, 1),
    "jackhmmer": partial(_hmmer, 3),
    "jackhmmer5": partial(_hmmer, 5),  # Its own default.
}
