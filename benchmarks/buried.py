"""Searches at real size: SCOPe40 buried in Swiss-Prot, and whole proteins against Swiss-Prot."""

import shutil
import time
from collections import Counter
from functools import cache

import numpy as np
from common import HOMSEARCH, THREADS, arguments, call, index_of, peak, seconds, show, write_fasta
from peers import PEERS, prepare

from homsearch import Protein, query
from homsearch.align.blosum import GAP_EXTEND, GAP_OPEN, blosum62
from homsearch.align.profiles import codes
from homsearch.engine.scanning import Scanner
from homsearch.engine.searcher import Searcher
from homsearch.evaluate.benchmark import read_labels
from homsearch.evaluate.measures import Judgement, Ranked
from homsearch.evaluate.tables import read_hit_table
from homsearch.index.manifest import VECTOR_CACHE
from homsearch.io.sequences import read_proteins
from homsearch.options import Options
from homsearch.report.figures import drawing

PEER_TITLES = {
    "mmseqs2": "MMseqs2",
    "psiblast": "PSI-BLAST",
    "jackhmmer": "jackhmmer, 3 rounds",
    "jackhmmer5": "jackhmmer, 5 rounds",
}
LABELLED_RIGHT = {"normal", "phmmer", "mmseqs2", "jackhmmer5"}


class Bench:
    def __init__(self, args):
        self.args = args
        self.domains = list(read_proteins(args.database))
        self.labels = read_labels(self.domains, args.database)
        self.queries = list(read_proteins(args.queries))[:: args.every]
        self.query_file = write_fasta(args.work / "buried-queries.fa", self.queries)
        self.fasta = args.work / "buried.fa"
        if not self.fasta.exists():
            write_fasta(self.fasta, [*read_proteins(args.swissprot), *self.domains])
        self.index = index_of(args, "buried", self.fasta, vectors=False)

    def judge(self, table):
        """Only labelled targets count, so false hits are beside the share of E that is theirs."""
        hits, sizes = read_hit_table(table, self.labels), Counter(x.superfamily for x in self.labels.values())

        def found(name, limit):
            pairs = zip(hits[name].targets, hits[name].evalues, strict=True) if name in hits else ()
            return [self.labels[target] for target, evalue in pairs if evalue <= limit and target != name]

        shares, true, remote, false = [], 0, 0, Counter()
        for protein in self.queries:
            own = self.labels[protein.id]
            homologs = [label for label in found(protein.id, 0.01) if label.superfamily == own.superfamily]
            shares.append(len(homologs) / (sizes[own.superfamily] - 1))
            true += len(homologs)
            remote += sum(label.family != own.family for label in homologs)
            for limit in (0.01, 0.1, 1, 10):
                false[f"false@{limit}"] += sum(label.fold != own.fold for label in found(protein.id, limit))
        return {"share": float(np.mean(shares)), "true": true, "other_families": remote, **false}


@cache
def proteome(data, name):
    return list(read_proteins(data / f"proteomes/{name}_uniprot.fasta.gz"))


def sample(proteins, size):
    return [proteins[k] for k in np.random.default_rng(0).permutation(len(proteins))[:size]]


def search(bench):
    """Every program as a whole process. `normal` runs with nothing kept, and again."""
    args, folder = bench.args, bench.index.folder
    (folder / VECTOR_CACHE).unlink(missing_ok=True)
    prepare(bench.fasta)

    def ours(effort):
        options = "--index", folder, "--effort", effort, "--evalue", 10, "--format", "blast6"
        return lambda queries, _, out: call(*HOMSEARCH, "query", queries, *options, "-o", out)

    runs = {"quick": ours("quick"), "normal": ours("normal"), "normal again": ours("normal")}
    labelled_share = len(bench.labels) / len(bench.index.database)
    show("queries", count=len(bench.queries), false_expected_at_1=len(bench.queries) * labelled_share)
    points = {}
    for name, run in (runs | {name: PEERS[name] for name in args.peers}).items():
        took = seconds(run, bench.query_file, bench.fasta, table := args.work / f"buried-{name}.m8")
        show(name, seconds=took, **(figures := bench.judge(table)))
        points[name] = took / len(bench.queries), figures["share"]
    draw(points, args.work / "buried.png")


def draw(points, path):
    with drawing(path, (7, 3.8)) as figure:
        axes = figure.subplots()
        for name, point in points.items():
            is_peer = name in PEERS
            axes.scatter(*point, color="grey" if is_peer else "tab:red")
            label = PEER_TITLES.get(name, name) if is_peer else f"homsearch, {name}"
            side, offset = ("left", 6) if name in LABELLED_RIGHT else ("right", -6)
            axes.annotate(label, point, (offset, 0), textcoords="offset points", ha=side, va="center", size=8)
        axes.set(xscale="log", xlabel=f"Seconds a query, on {THREADS} cores", ylim=(0.15, 0.6))
        axes.set(ylabel="Share of a query's homologs at E ≤ 0.01")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.margins(x=0.3)


def obvious(bench):
    """The share of blastp's hits that `quick` reports. The other efforts only add to its close homologs."""
    args = bench.args
    ecoli, yeast = (proteome(args.data, name) for name in ("ecoli", "yeast"))
    cases = {
        "ecoli": (write_fasta(args.work / "ecoli.fa", ecoli), sample(ecoli, 200) + sample(yeast, 200)),
        "yeast": (write_fasta(args.work / "yeast.fa", yeast), sample(ecoli, 100) + sample(yeast, 200)),
        "buried": (bench.fasta, sample(ecoli, 10) + sample(yeast, 10)),
    }
    for name, (database, queries) in cases.items():
        index = index_of(args, "buried" if name == "buried" else f"{name}-letters", database, vectors=False)
        prepare(database)
        files = (
            "-query",
            write_fasta(args.work / "obvious.fa", queries),
            "-out",
            (table := args.work / "obvious.m8"),
        )
        options = "-evalue", 1e-5, "-max_target_seqs", 100_000, "-num_threads", THREADS
        call("blastp", *files, "-db", database, *options, "-outfmt", "6 qseqid sseqid evalue")
        results = query(queries, index=index, effort="quick", iterations=1, as_set=False)
        ours = {(hit.query.id, hit.target.id) for result in results for hit in result.hits}
        rows = [line.split() for line in table.read_text().splitlines()]
        for limit in (1e-10, 1e-5):
            theirs = {(a, b) for a, b, evalue in rows if float(evalue) <= limit}
            show(f"{name}, blastp at {limit}", pairs=len(theirs), missed=len(theirs - ours))


def scrambled(bench):
    """Whole proteins of E. coli and yeast, which then have no homologs."""
    rng, data = np.random.default_rng(0), bench.args.data
    usable = [p for p in proteome(data, "ecoli") + proteome(data, "yeast") if len(p.sequence) <= 500]
    real = sample(usable, 2000 // bench.args.every)
    changes = {"shuffled": lambda s: "".join(rng.permutation(list(s))), "reversed": lambda s: s[::-1]}
    for name, change in changes.items():
        decoys = [Protein(p.id, change(p.sequence)) for p in real]
        results = query(decoys, index=bench.index, as_set=False, **bench.args.options)
        show(name, queries=len(decoys), with_a_hit=[result.query.id for result in results if result.hits])


def scan(bench):
    scanner, database = Scanner(bench.index.database, 1), bench.index.database
    profiles = [blosum62()[codes(protein.sequence)] for protein in sample(bench.domains, 8)]
    scanner.scores(profiles[0][:5], GAP_OPEN, GAP_EXTEND)
    took = sum(seconds(scanner.scores, profile, GAP_OPEN, GAP_EXTEND) for profile in profiles)
    show("scan, one core", billion_cells_per_s=sum(map(len, profiles)) * database.residues / took / 1e9)


def on_demand(bench):
    """SCOPe40 alone: an index without vectors, beside one with all of them."""
    args = bench.args
    for name, vectors in {"scope40": True, "scope40-letters": False}.items():
        index = index_of(args, name, args.database, vectors)
        options = Options(qvalue=1, effort="full" if vectors else "normal")
        rankings = Searcher(index).rankings(bench.queries, options)
        names = list(bench.labels)
        hits = {p.id: Ranked.of(one, names) for p, one in zip(bench.queries, rankings, strict=True)}
        show(f"{name}, {options.effort}", **Judgement(hits, list(hits), bench.labels).summary())


def _timed(name, *words):
    started = time.perf_counter()
    memory = peak(*HOMSEARCH, *words)
    show(name, seconds=time.perf_counter() - started, **memory)


def ready(bench):
    """From FASTA to one protein's hits: in E. coli, in Swiss-Prot, and in Swiss-Prot ten times over."""
    args, folder = bench.args, bench.args.work / "ready"
    protein = write_fasta(args.work / "one.fa", sample(proteome(args.data, "ecoli"), 1))
    _timed("search of E. coli's FASTA", "search", protein, args.data / "proteomes/ecoli_uniprot.fasta.gz")
    tenfold = args.work / "tenfold.fa"
    with tenfold.open("w") as file:
        file.writelines(args.swissprot.read_text().replace(">", f">{copy}_") for copy in range(10))
    for name, fasta in {"Swiss-Prot": args.swissprot, "ten times": tenfold}.items():
        shutil.rmtree(folder, ignore_errors=True)
        _timed(f"{name}: build-index", "build-index", fasta, "--index", folder)
        show(f"{name}: on disk", megabytes=sum(path.stat().st_size for path in folder.iterdir()) >> 20)
        _timed(f"{name}: query", "query", protein, "--index", folder)
    shutil.rmtree(folder)
    tenfold.unlink()


CHECKS = {check.__name__: check for check in (search, obvious, scrambled, scan, on_demand, ready)}

if __name__ == "__main__":
    bench = Bench(arguments(__doc__, CHECKS))
    for check in bench.args.checks:
        CHECKS[check](bench)
