"""Domains inside whole proteins, and the alignments themselves."""

import csv
from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
from Bio.Align import PairwiseAligner, substitution_matrices
from common import arguments, index_of, part_of, show

from homsearch import Protein, query
from homsearch.align.profiles import codes
from homsearch.align.traceback import STRIP_CELLS, best_path
from homsearch.engine.probe import Probe, Query
from homsearch.engine.searcher import Searcher, Stored
from homsearch.evaluate.benchmark import read_labels
from homsearch.io.sequences import open_text, read_proteins
from homsearch.options import Options
from homsearch.stats.background import Panel
from homsearch.training.structures import read_alignments


def human_domains(args):
    domains = defaultdict(list)
    with open_text(args.data / "multidomain/human_pfam_domains.tsv.gz") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            clan = row["family"] if row["clan"] == "-" else row["clan"]
            domains[row["protein"]].append((int(row["env_start"]), int(row["env_end"]), clan, row["family"]))
    return list(read_proteins(args.data / "multidomain/human.fa.gz")), domains


def threes(args):
    """The queries' domains as the database, alone and joined with human linkers."""
    rng, domains = np.random.default_rng(0), list(read_proteins(args.queries))
    labels, (proteins, annotated) = read_labels(domains, args.queries), human_domains(args)
    linkers = []
    for protein in proteins:
        spans = sorted(annotated[protein.id])
        linkers += [protein.sequence[a[1] : b[0] - 1] for a, b in pairwise(spans) if 5 < b[0] - a[1] < 60]
    groups = np.array_split(rng.permutation(len(domains)), -(-len(domains) // 3))
    joined = [
        Protein(f"j{k}", "".join(domains[d].sequence + rng.choice(linkers) for d in g))
        for k, g in enumerate(groups)
    ]
    scope = index_of(args, "scope40", args.database)
    numbers = {p.id: k for k, p in enumerate(read_proteins(args.database))}
    alone = part_of(scope, [numbers[p.id] for p in domains])
    sets, folds = (
        np.array([getattr(label, level) for label in labels.values()]) for level in ("superfamily", "fold")
    )
    options = Options(qvalue=1, **args.options)

    def roc1(queries, query_parts, targets, target_parts):
        searcher, scores = Searcher(targets), []
        owner = np.empty(len(domains), int)
        for number, parts in enumerate(target_parts):
            owner[parts] = number
        rankings = searcher.rankings(Stored.whole(queries), options)
        for parts, ranking in zip(query_parts, rankings, strict=True):
            related = np.isin(ranking.targets, owner[np.isin(folds, folds[parts])])
            before_false = ranking.targets[np.cumsum(~related) == 0]
            for part in parts:
                homologs = np.setdiff1d(owner[sets == sets[part]], owner[parts])
                scores += [np.isin(homologs, before_false).mean()] if len(homologs) else []
        return float(np.mean(scores))

    singles, threes = [[k] for k in range(len(domains))], index_of(args, f"threes-{args.part}", joined)
    show(
        "ROC1",
        alone=roc1(alone, singles, alone, singles),
        joined_targets=roc1(alone, singles, threes, groups),
        joined_queries=roc1(threes, groups, alone, singles),
    )


def shared_domain(args):
    """Every listed pair of 300 random queries; the database is all their partners."""
    with open_text(args.data / "multidomain/shared_domain.pairs.gz") as file:
        pairs = [line.split() for line in file if not line.startswith("#")]
    proteins = {p.id: p for p in read_proteins(args.data / "multidomain/shared_domain.fa.gz")}
    asked = set(np.random.default_rng(0).permutation(sorted({a for a, _, _ in pairs}))[:300])
    pairs = [pair for pair in pairs if pair[0] in asked]
    names = sorted({name for pair in pairs for name in pair[:2]})
    index = index_of(args, "shared_domain", [proteins[name] for name in names])
    searcher, options = Searcher(index), Options(**args.options)
    queries = part_of(index, [names.index(name) for name in sorted(asked)])
    results = searcher.search(Stored.whole(queries), options)
    found = {(result.query.id, hit.target.id) for result in results for hit in result.hits}
    for kind in ("localhom", "nonhom"):
        hit = [(a, b) in found for a, b, label in pairs if label == kind]
        show(kind, database=len(names), pairs=len(hit), found=np.mean(hit))
    print("nonhom found:", *(f"{a}-{b}" for a, b, label in pairs if label == "nonhom" and (a, b) in found))


def human(args):
    """Writes the hits between clans and outside domains to the work folder, strongest first."""
    proteins, domains = human_domains(args)
    index = index_of(
        args, "human", [proteins[k] for k in np.random.default_rng(0).permutation(len(proteins))[:1000]]
    )

    def inside(name, start, end):
        """The domains of which a region covers a third, or that make up half of it."""
        shared = [
            (min(end, b) - max(start, a), b - a, (clan, family)) for a, b, clan, family in domains[name]
        ]
        return {names for overlap, size, names in shared if overlap > min(size / 3, (end - start) / 2)}

    kinds = defaultdict(list)
    for result in query(index, index=index, no_self=True, **args.options):
        for hit in result.hits:
            a, b = inside(hit.query.id, hit.qstart, hit.qend), inside(hit.target.id, hit.tstart, hit.tend)
            same = {clan for clan, _ in a} & {clan for clan, _ in b}
            kind = (
                "same_clan" if same else "other_clan" if a and b else "one_outside" if a or b else "outside"
            )
            kinds[kind].append((hit, sorted(a)[:2], sorted(b)[:2]))
    counts = Counter({kind: len(rows) for kind, rows in kinds.items()})
    show(
        "rows", **counts, share_other_clan=counts["other_clan"] / (counts["other_clan"] + counts["same_clan"])
    )
    for kind in ("other_clan", "outside"):
        with (args.work / f"human-{kind}.txt").open("w") as file:
            for hit, a, b in sorted(kinds[kind], key=lambda row: row[0].evalue):
                facts = f"{hit.evalue:.0e} {hit.qvalue:.0e} {hit.score:.0f} {hit.identity:.0f}% {hit.length}"
                print(
                    hit.query.id, hit.target.id, facts, a, b, *(side[:40] for side in hit.aligned), file=file
                )


def alignments(args):
    """The share of TM-align's close residue pairs that the reported alignment holds."""
    index = index_of(args, "scope40", args.database)
    numbers = {p.id: k for k, p in enumerate(read_proteins(args.database))}
    matrix = substitution_matrices.load("BLOSUM62")
    aligner = PairwiseAligner(
        mode="local", substitution_matrix=matrix, open_gap_score=-12, extend_gap_score=-1
    )
    panel = Panel.stored_in(index.model)
    shares = []
    for a, b, close in read_alignments(args.data / "scope40/test_alignments.tsv.gz"):
        (first, x), (second, y) = index.database.read(numbers[a]), index.database.read(numbers[b])
        classic = next(iter(aligner.align(first.sequence, second.sequence)), None)
        profile = Probe(Query(first, x), index.model.scoring, panel).by_vectors
        letters = codes(second.sequence).astype(np.int32)
        ours = best_path(profile, y.residues.view(np.int32), letters, STRIP_CELLS)
        paths = ours, classic.indices.T if classic else np.empty((0, 2))
        truth = set(map(tuple, close.tolist()))
        shares += (
            [[len(truth & set(map(tuple, path.tolist()))) / len(truth) for path in paths]] if truth else []
        )
    ours, theirs = np.mean(shares, 0)
    show(
        "close pairs recovered", pairs=len(shares), homsearch=ours, smith_waterman=theirs, ratio=ours / theirs
    )


CHECKS = {check.__name__: check for check in (threes, shared_domain, human, alignments)}

if __name__ == "__main__":
    args = arguments(__doc__, CHECKS)
    for check in args.checks:
        CHECKS[check](args)
