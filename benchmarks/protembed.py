"""The comparison of Melvin et al. (2011) on part of SCOPe40: PSI-BLAST, HHsearch, RankProp and ProtEmbed."""

import csv
import random
from collections import Counter
from functools import cache

import numpy as np
from common import THREADS, arguments, show

import homsearch
from homsearch.engine.searcher import Searcher, Stored
from homsearch.evaluate.benchmark import read_labels
from homsearch.evaluate.measures import Judgement, Ranked, wilcoxon
from homsearch.evaluate.plots import draw
from homsearch.evaluate.rankprop import rankprop
from homsearch.io.sequences import open_text, read_proteins
from homsearch.models.protembed.cache import cached_map
from homsearch.models.protembed.domains import sparse
from homsearch.models.protembed.psiblast import PsiBlast
from homsearch.models.windows import distances
from homsearch.options import Options
from homsearch.report.figures import drawing
from homsearch.runtime.parallel import no_progress

REMOVED = 100
SIGMAS = (100, 1)
LISTED = 512  # Targets for each query: enough for 50 false ones.
SHOWN = ("roc1", "roc50", "roc1_remote", "roc50_remote", "fdr@0.01", "found@0.01")


def best_evalues(links):
    return {int(row["target"]): float(row["evalue"]) for row in np.sort(links, order="evalue")[::-1]}


def evalue_matrix(rows, size):
    return sparse(list(map(best_evalues, rows)), size)


def by_rising(values, names):
    """Infinity stands for no hit."""
    top = np.argsort(values, kind="stable")[: min(LISTED, np.isfinite(values).sum())]
    return Ranked([names[k] for k in top], values[top])


def listed(rows, names):
    """A search program's own hits."""
    for links in rows:
        evalues = np.full(len(names), np.inf)
        np.minimum.at(evalues, links["target"], links["evalue"])
        yield by_rising(evalues, names)


def diffused(network, rows, names, sigma):
    scores = rankprop(evalue_matrix(network, len(names)), evalue_matrix(rows, len(names)), sigma)
    return [by_rising(np.where(row > 0, -row, np.inf), names) for row in scores]


def embedded(index, queries, names):
    """By distance alone. A search also weighs Smith-Waterman's evidence."""
    numbers = np.arange(len(names))
    windows = [index.database.read(k)[1].windows for k in numbers]
    firsts = np.cumsum([0, *map(len, windows[:-1])])
    stored = np.concatenate(windows)
    for query in Searcher(index).encoder.encode([query.sequence for query in queries], THREADS):
        apart = distances(query.windows, stored, "l1").min(0, initial=np.inf)
        yield by_rising(np.minimum.reduceat(apart, firsts), names)


def searched(index, queries, names):
    numbers = {name: k for k, name in enumerate(names)}
    held = all(query.id in numbers for query in queries)
    source = Stored(index, [numbers[query.id] for query in queries]) if held else queries
    return [Ranked.of(ranking, names) for ranking in Searcher(index).rankings(source, Options(qvalue=1))]


def compare(args, title, rankings, queries, database):
    labels = read_labels(list({p.id: p for p in database + queries}.values()), title)
    asked = [query.id for query in queries]
    judged = {
        name: Judgement(dict(zip(asked, found, strict=True)), asked, labels)
        for name, found in rankings.items()
    }
    show(title, queries=len(queries), database=len(database))
    for name, judgement in judged.items():
        tests = {f"p_{measure}": wilcoxon(judgement, judged["ProtEmbed"], measure) for measure in SHOWN[:2]}
        show(name, **{k: v for k, v in judgement.summary().items() if k in SHOWN}, **tests)
    with drawing(args.work / f"protembed-{title.replace(' ', '-')}.png") as figure:
        draw(figure, {name: judgement for name, judgement in judged.items() if "RankProp" not in name})


def build(args, name, database, **options):
    return homsearch.build_index(database, index=args.work / name, model="protembed", force=True, **options)


@cache
def scope(data):
    """All validation and test queries with an eighth of the other domains, and the ones of training folds."""
    asked = {
        p.id for p in read_proteins([data / f"scope40/{p}_queries.fa.gz" for p in ("validation", "test")])
    }
    everything = read_proteins(data / "scope40/database.fa.gz")
    proteins = [p for k, p in enumerate(everything) if p.id in asked or k % 8 == 0]
    labels = read_labels(proteins, "SCOPe40")
    with open_text(data / "scope40/folds.tsv") as file:
        parts = {row[0]: row[1] for row in csv.reader(file, delimiter="\t")}
    return proteins, labels, [p.id for p in proteins if parts[labels[p.id].fold] == "train"]


def paper(args):
    """Both settings share one database, which lacks the second one's queries."""
    proteins, labels, training = scope(args.data)
    sizes = Counter(label.superfamily for label in labels.values())
    related = [name for name in training if sizes[labels[name].superfamily] > 1]
    out = set(random.Random(0).sample(related, REMOVED))
    database, removed = ([p for p in proteins if (p.id in out) == side] for side in (False, True))
    names = [p.id for p in database]
    blast = PsiBlast([p.sequence for p in database], {})
    network, new = (
        cached_map(blast.search, [p.sequence for p in part], args.work / "psiblast", THREADS, no_progress)
        for part in (database, removed)
    )
    table = args.work / "psiblast.m8"
    with table.open("w") as file:
        for name, links in zip(names, network, strict=True):
            for target, evalue, (a, b), (c, d) in links:
                print(name, names[target], 0, 0, 0, 0, a + 1, b, c + 1, d, evalue, 0, sep="\t", file=file)
    classes = args.work / "labels.tsv"
    classes.write_text("".join(f"{name}\t{labels[name].family}\n" for name in training))
    variants = {
        "untrained": {"epochs": 1, "learning_rate": 1e-12},
        "ProtEmbed": {},
        "with centroids": {"labels": classes, "label_task": "centroids"},
        "with class ranking": {"labels": classes},
        "with structure pairs": {"structure_pairs": args.data / "training/scope201.tmalign.tsv.gz"},
    }
    indexes = {name: build(args, name, database, features=table, **more) for name, more in variants.items()}
    asked = list(read_proteins(args.queries))
    settings = {
        f"{args.part} queries": (asked, [network[names.index(p.id)] for p in asked]),
        "removed": (removed, new),
    }
    for title, (queries, rows) in settings.items():
        rankings = {"PSI-BLAST": listed(rows, names)}
        rankings |= {f"RankProp {sigma}": diffused(network, rows, names, sigma) for sigma in SIGMAS}
        rankings |= {name: embedded(index, queries, names) for name, index in indexes.items()}
        rankings["a search"] = searched(indexes["ProtEmbed"], queries, names)
        compare(args, title, rankings, queries, database)


def some_folds(args):
    """The queries of every fourth fold, as their own database."""
    labels = scope(args.data)[1]
    queries = list(read_proteins(args.queries))
    folds = sorted({labels[query.id].fold for query in queries})[::4]
    return [query for query in queries if labels[query.id].fold in folds]


def with_option(args, title, **option):
    """The small database, its names, its index with this option, and the rankings with and without."""
    database = some_folds(args)
    names = [p.id for p in database]
    index = build(args, title, database, **option)
    plain = build(args, "small", database)
    rankings = {
        "without": embedded(plain, database, names),
        "a search without": searched(plain, database, names),
        "ProtEmbed": embedded(index, database, names),
        "a search": searched(index, database, names),
    }
    return database, names, index, rankings


def hhsearch(args):
    database, names, index, rankings = with_option(args, "hhsearch", features="hhsearch")
    # The build has kept its searches, so there is nothing to run.
    kept = index.folder / index.model.settings["searches"] / "hhsearch"
    rows = cached_map(None, [p.sequence for p in database], kept, THREADS, no_progress)
    compare(args, "hhsearch", {"HHsearch": listed(rows, names)} | rankings, database, database)


def enriched(args):
    database, _, _, rankings = with_option(args, "enriched", enrich=args.swissprot or args.uniprot)
    compare(args, "enriched", rankings, database, database)


CHECKS = {check.__name__: check for check in (paper, hhsearch, enriched)}

if __name__ == "__main__":
    args = arguments(__doc__, CHECKS)
    for check in args.checks:
        CHECKS[check](args)
