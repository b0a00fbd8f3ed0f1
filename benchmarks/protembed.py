"""The comparison of Melvin et al. (2011) on SCOPe40: PSI-BLAST, RankProp, and ProtEmbed's variants."""

import csv
import random
from collections import Counter
from functools import cache

import numpy as np
from common import arguments, index_of, show

import homsearch
from homsearch.engine.searcher import Searcher, Stored
from homsearch.evaluate.benchmark import read_labels
from homsearch.evaluate.measures import Judgement, Ranked, wilcoxon
from homsearch.evaluate.plots import draw
from homsearch.io.sequences import open_text, read_proteins
from homsearch.models.protembed.cache import cached_map
from homsearch.models.protembed.domains import sparse, weigh
from homsearch.models.protembed.psiblast import PsiBlast
from homsearch.options import Options
from homsearch.report.figures import drawing
from homsearch.runtime.parallel import no_progress, no_stages, thread_count
from homsearch.workflows.searching import temporary_index

REMOVED, UNLABELLED = 100, 6000
ALPHA, ROUNDS, SIGMAS = 0.95, 20, (100, 1)
SHOWN = ("roc1", "roc50", "roc1_remote", "roc50_remote", "fdr@0.01", "found@0.01")


def best_evalues(links):
    return {int(row["target"]): float(row["evalue"]) for row in np.sort(links, order="evalue")[::-1]}


def listed(rows, queries, names):
    """A search program's own hits."""
    ordered = (sorted(best_evalues(row).items(), key=lambda pair: pair[1]) for row in rows)
    return {
        query.id: Ranked([names[k] for k, _ in row], np.array([evalue for _, evalue in row]))
        for query, row in zip(queries, ordered, strict=True)
    }


def rankprop(network, rows, queries, names, sigma):
    """Diffuse each query's features over the database's (Weston et al. 2004)."""
    weights = (weigh(sparse(list(map(best_evalues, part)), len(names)), sigma) for part in (network, rows))
    links, start = (part / (part.sum(1)[:, None] + 1e-30) for part in weights)
    links, start = links.T.tocsr().astype(np.float32), start.T.toarray().astype(np.float32)
    scores = start
    for _ in range(ROUNDS):
        scores = start + ALPHA * (links @ scores)
    tops = (np.argsort(-column)[: min(1024, np.count_nonzero(column))] for column in scores.T)
    return {
        query.id: Ranked([names[k] for k in top], 1 / (1e-30 + column[top]))
        for query, top, column in zip(queries, tops, scores.T, strict=True)
    }


def searched(index, queries, names):
    """Every candidate among `names`. Queries that the index holds are not embedded again."""
    searcher, size, names = Searcher(index), len(index.database), set(names)
    ids = [index.database.read(k)[0].id for k in range(size)]
    numbers = {name: k for k, name in enumerate(ids)}

    def ranked(ranking):
        kept = np.array([ids[k] in names for k in ranking.targets], bool)
        return Ranked([ids[k] for k in ranking.targets[kept]], ranking.evalues[kept], ranking.qvalues[kept])

    asked = [query.id for query in queries]
    source = Stored(index, [numbers[name] for name in asked]) if set(asked) <= set(numbers) else queries
    return dict(zip(asked, map(ranked, searcher.rankings(source, Options(qvalue=1))), strict=True))


def compare(args, title, hits, queries, labels):
    judged = {name: Judgement(found, [query.id for query in queries], labels) for name, found in hits.items()}
    for name, judgement in judged.items():
        tests = {  # Against ProtEmbed alone.
            f"p_{measure}": wilcoxon(judgement, judged[other], measure)
            for other in judged
            for measure in ("roc1", "roc50")
            if other == "ProtEmbed" != name
        }
        show(f"{title}, {name}", **{k: v for k, v in judgement.summary().items() if k in SHOWN}, **tests)
    with drawing(args.work / f"protembed-{title.replace(' ', '-')}.png") as figure:
        draw(figure, judged)


@cache
def scope(data):
    """The domains, their labels, and the identifiers of those in training folds."""
    proteins = list(read_proteins(data / "scope40/database.fa.gz"))
    labels = read_labels(proteins, "SCOPe40")
    with open_text(data / "scope40/folds.tsv") as file:
        parts = {row[0]: row[1] for row in csv.reader(file, delimiter="\t")}
    return proteins, labels, [p.id for p in proteins if parts[labels[p.id].fold] == "train"]


def paper(args):
    """Both settings share one database, which lacks the second one's queries."""
    proteins, labels, training = scope(args.data)
    sizes = Counter(label.superfamily for label in labels.values())
    out = set(
        random.Random(0).sample([name for name in training if sizes[labels[name].superfamily] > 1], REMOVED)
    )
    database, removed = ([p for p in proteins if (p.id in out) == side] for side in (False, True))
    names, blast = [p.id for p in database], PsiBlast([p.sequence for p in database])
    network, new = (
        cached_map(
            blast.search, [p.sequence for p in part], args.work / "psiblast", thread_count(None), no_progress
        )
        for part in (database, removed)
    )
    table, classes = args.work / "psiblast.m8", args.work / "labels.tsv"
    with table.open("w") as file:
        for name, links in zip(names, network, strict=True):
            for target, evalue, (a, b), (c, d) in links:
                print(name, names[target], 0, 0, 0, 0, a + 1, b, c + 1, d, evalue, 0, sep="\t", file=file)
    classes.write_text("".join(f"{name}\t{labels[name].family}\n" for name in training))
    variants = {
        "ProtEmbed": {},
        "with centroids": {"labels": classes, "label_task": "centroids"},
        "with class ranking": {"labels": classes},
        "with structure pairs": {"structure_pairs": args.data / "training/scope201.tmalign.tsv.gz"},
    }
    indexes = {
        name: homsearch.build_index(
            database, index=args.work / name, model="protembed", features=table, force=True, **options
        )
        for name, options in variants.items()
    }
    indexes[args.model] = index_of(args, "scope40", args.database)
    asked = list(read_proteins(args.queries))
    settings = {
        f"{args.part} queries": (asked, [network[names.index(p.id)] for p in asked]),
        "removed": (removed, new),
    }
    for title, (queries, rows) in settings.items():
        hits = {"PSI-BLAST": listed(rows, queries, names)}
        hits |= {f"RankProp {sigma}": rankprop(network, rows, queries, names, sigma) for sigma in SIGMAS}
        hits |= {name: searched(index, queries, names) for name, index in indexes.items()}
        compare(args, title, hits, queries, labels)


def _variants(args, title, queries, database, builds):
    labels, names = read_labels(database, title), [p.id for p in database]
    hits = {}
    for name, (extra, features) in builds.items():
        folder = args.work / f"{title} {name}"
        index = homsearch.build_index(
            database + extra, index=folder, model="protembed", features=features, force=True
        )
        hits[name] = searched(index, queries, names)
    compare(args, title, hits, queries, labels)


def unlabelled(args):
    """The queries and an eighth of the other domains, with and without short UniProt entries."""
    queries = list(read_proteins(args.queries))
    asked = {query.id for query in queries}
    database = [p for k, p in enumerate(scope(args.data)[0]) if p.id in asked or k % 8 == 0]
    extra = [p for p in read_proteins(args.uniprot) if 40 <= len(p.sequence) <= 250][:UNLABELLED]
    _variants(
        args, "unlabelled", queries, database, {"ProtEmbed": ([], "psiblast"), "more": (extra, "psiblast")}
    )


def hhsearch(args):
    """The queries of every third fold, against each other."""
    proteins, labels, _ = scope(args.data)
    asked = {query.id for query in read_proteins(args.queries)}
    folds = sorted({labels[name].fold for name in asked})[::3]
    queries = [p for p in proteins if p.id in asked and labels[p.id].fold in folds]
    _variants(args, "subset", queries, queries, {"ProtEmbed": ([], "psiblast"), "HHsearch": ([], "hhsearch")})


def small(args):
    """The error rate in small databases: the queries of some folds, against each other."""
    proteins, labels, _ = scope(args.data)
    asked = {query.id for query in read_proteins(args.queries)}
    folds = sorted({labels[name].fold for name in asked})
    for parts, used in ((3, 3), (20, 5)):
        hits, queries = {}, []
        for k in range(used):
            part = [p for p in proteins if p.id in asked and labels[p.id].fold in folds[k::parts]]
            index = temporary_index(part, model="protembed", device="auto", threads=None, progress=no_stages)
            hits, queries = hits | searched(index, part, [p.id for p in part]), queries + part
        scores = Judgement(hits, [p.id for p in queries], {p.id: labels[p.id] for p in queries}).summary()
        show(
            f"databases of about {len(queries) // used}", **{k: scores[k] for k in ("fdr@0.01", "found@0.01")}
        )


CHECKS = {check.__name__: check for check in (paper, unlabelled, hhsearch, small)}

if __name__ == "__main__":
    args = arguments(__doc__, CHECKS)
    for check in args.checks:
        CHECKS[check](args)
