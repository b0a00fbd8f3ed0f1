"""The disordered-region model beside its baselines. WORK/idr holds the output of recipes/yeast_regions.py."""

import re
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from common import arguments, index_of, show
from motifs import KINDS

from homsearch.engine.searcher import Searcher
from homsearch.interpret.features import Features
from homsearch.interpret.mutations import changes
from homsearch.io.labels import parse_label
from homsearch.io.queries import HomologSet
from homsearch.io.sequences import Protein, open_text, read_proteins
from homsearch.io.sets import read_source
from homsearch.models.esm.checkpoints import TRUNKS
from homsearch.models.esm.network import MAX_PIECE, tokenise
from homsearch.models.esm.precision import best_precision
from homsearch.models.esm.trunk import Trunk
from homsearch.models.idr.encoder import describe
from homsearch.models.idr.finding import predict
from homsearch.models.idr.networks import UNKNOWN, PaperNetwork, letters
from homsearch.options import Options
from homsearch.runtime.devices import choose_device
from homsearch.runtime.parallel import in_batches, ordered_map, thread_count
from homsearch.training.regions import MOST_JUDGED, QUERY_SET, RegionSets, ragged


def in_parallel(function, sequences):
    return np.concatenate(list(ordered_map(function, in_batches(sequences, len, 512), thread_count(None))))


def networks(args):
    """The model, the one before it, and the paper's network if WORK/paper has one."""
    models = [args.model, "idr-2", *args.work.glob("paper")]
    return {Path(model).name: Features(model).network for model in models}


def through(network, sequences, space):
    return in_parallel(lambda part: describe(network, part, space), sequences)


def language_model(sequences):
    trunk = Trunk(TRUNKS["35M"].folder(), [12]).use(best_precision(choose_device("cpu")))

    def pooled(part):
        pieces = [tokenise(sequence[:MAX_PIECE]) for sequence in part]
        return np.stack([rows.mean(0).numpy() for rows in trunk(pieces).split(list(map(len, pieces)))])

    return in_parallel(pooled, sequences)


def composition(sequences):
    return np.array([np.bincount(letters(s), minlength=UNKNOWN + 1) / len(s) for s in sequences])


def scaled(vectors):
    return (vectors - vectors.mean(0)) / (vectors.std(0) + 1e-6)


def held_out(args):
    fungal, human = (
        [m for m in read_source(path, 0) if len(m.sequence) >= 5]
        for path in (args.work / f"idr/{args.part}.fa", args.data / "idr/human_sets.fa.gz")
    )
    # Sets of one protein are not each other's rivals.
    human = [replace(m, label=m.label._replace(fold=m.label.fold.partition("_")[0])) for m in human]
    for title, members in {"fungal": fungal, "ragged": ragged(fungal), "human": human}.items():
        yield title, RegionSets(members, fewest=QUERY_SET + 1, most=MOST_JUDGED)


def show_picked(title, sets, queries, targets):
    by_eight, by_one = (sets.picked(queries, targets, size) for size in (QUERY_SET, 1))
    show(title, sets=len(sets.sizes), by_eight=by_eight, by_one=by_one)


def show_baseline(title, sets, vectors):
    units = scaled(vectors)
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    show_picked(title, sets, units, units)


def picking(args):
    """A held-out homolog among 400, picked by eight others, and by one."""
    compared = networks(args)
    for title, sets in held_out(args):
        for name, network in compared.items():
            targets = through(network, sets.sequences, "output")
            queries = through(network, sets.sequences, "query") if name == "paper" else targets
            show_picked(f"{title}, {name}", sets, queries, targets)
        show_baseline(f"{title}, composition", sets, composition(sets.sequences))


def esm(args):
    """The same for ESM-2's mean, which takes many times as long."""
    for title, sets in held_out(args):
        show_baseline(f"{title}, ESM-2", sets, language_model(sets.sequences))


def patterns(args):
    """For each pattern, the best channel's correlation with the residues that the pattern covers."""
    sequences = [region.sequence for region in read_proteins(args.data / "idr/yeast_regions.fa.gz")]
    kinds, texts = zip(
        *((kind, text) for kind, named in KINDS.items() for text in named.values()), strict=True
    )
    joined = " ".join(sequences)
    covered = np.zeros((len(joined), len(texts)), np.float32)
    for column, text in zip(covered.T, texts, strict=True):
        for match in (match for match in re.finditer(f"(?=({text}))", joined) if " " not in match[1]):
            column[slice(*match.span(1))] = 1
    covered, best = scaled(covered[np.array(list(joined)) != " "]), {}
    torch.manual_seed(0)
    untrained = PaperNetwork().eval().requires_grad_(False)
    for name, network in (networks(args) | {"untrained": untrained}).items():
        activations = in_parallel(
            lambda part, layers=network.target: np.concatenate(
                [layers.activations(torch.from_numpy(letters(s))[None])[0].T.numpy() for s in part]
            ),
            sequences,
        )
        best[name] = (covered.T @ scaled(activations) / len(covered)).max(1)
    for name in best.keys() - {"untrained"}:
        wins = best[name] > best["untrained"]
        by_kind = {kind: f"{wins[np.array(kinds) == kind].sum()}/{kinds.count(kind)}" for kind in KINDS}
        show(
            name,
            better=wins.mean(),
            **by_kind,
            mean=float(best[name].mean()),
            untrained=float(best["untrained"].mean()),
        )


def error_rates(args):
    """Held-out regions as the database. Another ortholog group is false, and the same set true."""
    sets = defaultdict(list)
    for region in read_proteins(args.work / f"idr/{args.part}.fa"):
        sets[parse_label(region)].append(region)
    # Up to eight of each set are queries, and the rest the database.
    asked = {label: members[::2][:QUERY_SET] for label, members in sets.items()}
    kept = [
        (label, region) for label, members in sets.items() for region in members if region not in asked[label]
    ]
    searcher = Searcher(index_of(args, f"regions-{args.part}", [region for _, region in kept]))
    rng = np.random.default_rng(0)
    kinds = {
        "one region": [(label, region) for label, members in asked.items() for region in members[::4]],
        "a set": [(label, HomologSet(members)) for label, members in asked.items()],
        "shuffled": [
            (label, Protein("x", "".join(rng.permutation(list(members[0].sequence)))))
            for label, members in asked.items()
        ],
    }
    for kind, queries in kinds.items():
        rankings = searcher.rankings([query for _, query in queries], Options(qvalue=0.05))
        counts = np.zeros((2, 3))
        for (own, _), ranking in zip(queries, rankings, strict=True):
            for row, limit in zip(counts, (0.01, 0.05), strict=True):
                found = [kept[k][0] for k in ranking.targets[ranking.qvalues <= limit]]
                false = sum(label.fold != own.fold for label in found)
                row += found.count(own), false, false > 0
        pairs = sum(len(sets[label]) - len(asked[label]) for label, _ in queries)
        for (true, false, wrong), limit in zip(counts, (0.01, 0.05), strict=True):
            rates = {
                "fdr": false / max(1, true + false),
                "found": true / pairs,
                "with_a_false_hit": wrong / len(queries),
            }
            show(f"{kind}, q = {limit}", queries=len(queries), **rates)


def finder(args):
    """`--find-regions` on CAID 3, over the residues that have a label."""
    from sklearn.metrics import roc_auc_score

    with open_text(args.data / "idr/caid3_disorder.txt.gz") as file:
        lines = file.read().split()
    labels, scores, inside = np.array(list("".join(lines[2::3]))), [], []
    for disorder, spans in predict(lines[1::3]):
        scores += list(disorder)
        inside += [any(a <= k < b for a, b in spans) for k in range(len(disorder))]
    truth, scores, inside = (np.array(values)[labels != "-"] for values in (labels == "1", scores, inside))
    show(
        "CAID 3",
        auc=roc_auc_score(truth, scores),
        precision=truth[inside].mean(),
        recall=inside[truth].mean(),
    )


def mutations(args):
    features, times = Features(args.model), []
    region = next(r for r in read_proteins(args.data / "idr/yeast_regions.fa.gz") if len(r.sequence) > 256)
    for number in (0, 100, 300):
        started = time.perf_counter()
        changes(features, Protein("x", region.sequence[1:257]), number)
        times.append(time.perf_counter() - started)
    show("a mutation map of 256 residues", seconds=float(np.median(times)))


CHECKS = {check.__name__: check for check in (picking, esm, patterns, error_rates, finder, mutations)}

if __name__ == "__main__":
    args = arguments(__doc__, CHECKS, model="idr")
    for check in args.checks:
        CHECKS[check](args)
