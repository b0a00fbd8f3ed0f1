"""Are the q-values true, whatever the query and the database?"""

import csv

import numpy as np
from common import arguments, index_of, part_of, show

from homsearch import Protein, build_index, query
from homsearch.engine.searcher import Searcher, Stored
from homsearch.evaluate.benchmark import read_labels
from homsearch.io.sequences import read_proteins
from homsearch.options import Options

KIN = {f"c.{n}": "rossmann" for n in (2, 3, 4, 5, 27, 28, 30, 31)} | {
    f"b.{n}": "propeller" for n in range(66, 71)
}


class Bench:
    def __init__(self, args):
        self.args, self.rng = args, np.random.default_rng(0)
        self.proteins = list(read_proteins(args.database))
        labels = read_labels(self.proteins, args.database)
        self.sets = np.array([label.superfamily for label in labels.values()])
        self.folds = np.array([KIN.get(label.fold, label.fold) for label in labels.values()])
        numbers = {name: k for k, name in enumerate(labels)}
        self.queries = np.array([numbers[p.id] for p in read_proteins(args.queries)])
        self.index = index_of(args, "scope40", args.database)

    def judge(self, queries, targets=None):
        """For each query: true and false hits at q = 0.01, the same at 0.05, and its homologs in all."""
        searcher = Searcher(self.index if targets is None else part_of(self.index, targets))
        targets = np.arange(len(self.sets)) if targets is None else np.array(targets)
        options = Options(qvalue=0.05, **self.args.options)

        def count(k, ranking):
            found = [targets[ranking.targets[ranking.qvalues <= limit]] for limit in (0.01, 0.05)]
            true = [np.sum((self.sets[f] == self.sets[k]) & (f != k)) for f in (*found, targets)]
            false = [np.sum(self.folds[f] != self.folds[k]) for f in found]
            return true[0], false[0], true[1], false[1], true[2]

        rankings = searcher.rankings(Stored(self.index, list(map(int, queries))), options)
        return np.array(list(map(count, queries, rankings, strict=True)))

    def sample(self, numbers, size):
        return np.sort(self.rng.permutation(numbers)[:size])


def rates(name, counts):
    true, false, true5, false5, homologs = counts.sum(0)
    figures = {"fdr@0.01": false / max(1, true + false), "fdr@0.05": false5 / max(1, true5 + false5)}
    show(name, queries=len(counts), **figures, found=true / homologs)


def lengths(bench):
    counts, size = bench.judge(bench.queries), bench.index.database.lengths[bench.queries]
    for name, chosen in (
        ("all", size > 0),
        ("under 100 residues", size < 100),
        ("over 300 residues", size > 300),
    ):
        rates(name, counts[chosen])


def held_out(bench):
    with (bench.args.data / "scope40/folds.tsv").open() as file:
        held = [row["fold"] for row in csv.DictReader(file, delimiter="\t") if row["part"] != "train"]
    rates(
        "held-out targets only",
        bench.judge(bench.sample(bench.queries, 900), np.flatnonzero(np.isin(bench.folds, held))),
    )


def kin(bench):
    for name in ("rossmann", "propeller"):
        rates(name, bench.judge(bench.sample(np.flatnonzero(bench.folds == name), 100)))


def small(bench):
    counts = []
    for _ in range(12):  # Each database has ten superfamilies' members, and unrelated domains.
        sets = bench.sample(np.unique(bench.sets[bench.queries]), 10)
        members = np.concatenate([bench.sample(np.flatnonzero(bench.sets == name), 3) for name in sets])
        others = bench.sample(np.flatnonzero(~np.isin(bench.sets, sets)), 50 - len(members))
        counts.append(bench.judge(members, [*members, *others]))
    rates("databases of 50", np.concatenate(counts))


def redundant(bench):
    queries = bench.sample(bench.queries, 500)
    copies = np.repeat(bench.sample(len(bench.sets), 1000), 10)
    rates("21,211 with 1,000 in eleven copies", bench.judge(queries, [*range(len(bench.sets)), *copies]))


def one_family(bench):
    families = np.array([bench.proteins[k].description for k in bench.queries])
    names, sizes = np.unique(families, return_counts=True)
    members = [bench.queries[families == name] for name in names[np.argsort(-sizes)[:6]]]
    rates("databases of one family", np.concatenate([bench.judge(group, group) for group in members]))


def no_relatives(bench):
    counts = []
    for folds in np.array_split(bench.rng.permutation(np.unique(bench.folds[bench.queries])), 4):
        removed = np.isin(bench.folds, folds)
        counts.append(bench.judge(bench.queries[removed[bench.queries]], np.flatnonzero(~removed)))
    show("fold removed", queries=len(bench.queries), with_a_hit=np.mean(np.concatenate(counts)[:, 1] > 0))


def scrambled(bench):
    originals = [bench.proteins[k].sequence for k in bench.sample(bench.queries, 400)]
    changes = {"shuffled": lambda s: "".join(bench.rng.permutation(list(s))), "reversed": lambda s: s[::-1]}
    for name, change in changes.items():
        decoys = [Protein(str(k), change(sequence)) for k, sequence in enumerate(originals)]
        results = query(decoys, index=bench.index, **bench.args.options)
        show(name, queries=len(decoys), with_a_hit=np.mean([bool(result.hits) for result in results]))


def large_family(bench):
    """A made-up family: 3,000 copies of one short domain, each with a quarter of its residues changed."""
    parent = next(p for p in (bench.proteins[k] for k in bench.queries) if 60 <= len(p.sequence) <= 70)
    letters = np.array(list(parent.sequence))
    mutants = (
        np.where(bench.rng.random(len(letters)) < 0.25, bench.rng.permutation(letters), letters)
        for _ in range(3000)
    )
    family = [Protein(f"m{k}", "".join(mutant)) for k, mutant in enumerate(mutants)]
    index = build_index(family, index=bench.args.work / "family", model=bench.args.model, force=True)
    (result,) = query(parent, index=index, **bench.args.options)
    show("a family of 3,000", found=len({hit.number for hit in result.hits}))


CHECKS = {
    f.__name__: f
    for f in (lengths, held_out, kin, small, redundant, one_family, no_relatives, scrambled, large_family)
}

if __name__ == "__main__":
    bench = Bench(arguments(__doc__, CHECKS))
    for check in bench.args.checks:
        bench.rng = np.random.default_rng(0)
        CHECKS[check](bench)
