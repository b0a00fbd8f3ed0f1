"""Fitting a model's scores and nulls to labelled sequences, and checking them."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from homsearch.engine.enriching import EnrichingSearcher
from homsearch.engine.probe import Query
from homsearch.engine.searcher import Searcher
from homsearch.evaluate.measures import Judgement, Ranked
from homsearch.evaluate.plots import draw
from homsearch.index.manifest import MANIFEST
from homsearch.index.reader import Index
from homsearch.io.labels import Label
from homsearch.io.names import distinct_names
from homsearch.io.sequences import Protein, Source, first_few, read_proteins
from homsearch.io.sets import Member, read_sets
from homsearch.models.model import Model, load_model, model_folder
from homsearch.options import DEVICE, Effort, Options
from homsearch.report.figures import Plot, drawing
from homsearch.runtime.cache import is_writable
from homsearch.runtime.errors import InputError, OutputError
from homsearch.runtime.parallel import Stages, no_stages, ordered_map
from homsearch.stats.calibration import Scorer
from homsearch.stats.decoys import COPIES, LENGTHS, draw_decoys, markov_chain
from homsearch.stats.scorers import BY_DISTANCE, BY_VECTORS
from homsearch.training.margin import fit_margin
from homsearch.training.observing import (
    RELATED,
    UNRELATED,
    Observations,
    observe,
)
from homsearch.training.scorer_fit import fit_scorer
from homsearch.workflows.indexing import build_index
from homsearch.workflows.searching import open_large, searcher_for

MOST_QUERIES, MOST_REVERSED = 1000, 200
ENRICHED = 3  # Queries of each set. More would gather the same family.
CHECKED_SHARE = 0.25


def _some_of_each(queries: Sequence[Protein], labels: Mapping[str, Label], most: int) -> list[Protein]:
    sets = defaultdict(list)
    for k in np.random.default_rng(0).permutation(len(queries)):
        sets[labels[queries[k].id].superfamily].append(queries[k])
    return [query for members in sets.values() for query in members[:most]]


def _embedded(searcher: Searcher, proteins: Sequence[Protein]) -> list[Query]:
    embeddings = searcher.encoder.encode([protein.sequence for protein in proteins], searcher.threads)
    return list(map(Query, proteins, embeddings, strict=True))


def _observe_decoys(searcher: Searcher, progress: Stages) -> Observations:
    """Reversed proteins keep their repeats, membrane helices and biases. Markov decoys keep only the last."""
    database, rng = searcher.index.database, np.random.default_rng(0)
    sources = rng.permutation(len(database))[:MOST_REVERSED]
    real = [database.protein(number).sequence for number in sources.tolist()]
    drawn = draw_decoys(markov_chain(real), np.repeat(LENGTHS, COPIES).tolist(), rng)
    decoys = [Protein("decoy", sequence) for sequence in (*(one[::-1] for one in real), *drawn)]

    def truths(number: int) -> np.ndarray:
        return UNRELATED * ~np.isin(np.arange(len(database)), sources[number : number + 1])

    ranker, report = searcher.ranker("normal"), progress("searching with decoys")
    queries, groups = _embedded(searcher, decoys), list(map(str, range(len(decoys))))
    return observe(ranker, True, database.lengths, queries, groups, truths, searcher.threads, report)


class Calibration:
    """The searches that a calibration rests on. Targets without a label are searched, but not judged."""

    def __init__(
        self,
        searcher: Searcher,
        labels: Mapping[str, Label],
        queries: Sequence[Protein],
        background: Searcher | None,
        progress: Stages,
    ) -> None:
        database = searcher.index.database
        self.searcher = searcher
        self.ranker = searcher.ranker("normal")
        self.labels = labels
        self.names = [database.protein(number).id for number in range(len(database))]
        folds = np.random.default_rng(0).permutation(sorted({labels[query.id].fold for query in queries}))
        self.checked_folds = set(folds[: max(1, round(CHECKED_SHARE * len(folds)))])
        self.queries = _embedded(searcher, queries)
        kinds = [self.queries]
        if isinstance(searcher, EnrichingSearcher):
            some = _some_of_each(queries, labels, ENRICHED)
            kinds.append(list(ordered_map(searcher.with_family, some, searcher.threads)))
        # For each kind of query, the searches of the fitted folds and those of the checked ones.
        self.searches = [[self._observe(part, progress) for part in self._split(kind)] for kind in kinds]
        # A model that ranks by distance meets its decoys when an index is built.
        self.decoys = (
            [_observe_decoys(background or searcher, progress)] if searcher.index.model.kind.aligns else []
        )

    def _split(self, queries: Sequence[Query]) -> list[list[Query]]:
        return [
            [query for query in queries if (self.labels[query.protein.id].fold in self.checked_folds) == held]
            for held in (False, True)
        ]

    def _observe(self, queries: Sequence[Query], progress: Stages) -> Observations:
        _, sets, folds = np.array([self.labels.get(name, ("", "", "")) for name in self.names]).T

        def truths(number: int) -> np.ndarray:
            own = self.labels[queries[number].protein.id]
            return RELATED * (sets == own.superfamily) + UNRELATED * ((folds != own.fold) & (folds != ""))

        lengths, report = self.searcher.index.database.lengths, progress("searching")
        return observe(
            self.ranker,
            self.searcher.index.model.kind.aligns,
            lengths,
            queries,
            [self.labels[query.protein.id].superfamily for query in queries],
            truths,
            self.searcher.threads,
            report,
        )

    def _fit(self, labelled: Sequence[Observations]) -> dict[str, Scorer]:
        return {
            name: fit_scorer(name, self.ranker.scorers[name], [*labelled, *self.decoys])
            for name in labelled[0].searched
        }

    def _search(self, queries: Sequence[Query], effort: Effort) -> dict[str, Ranked]:
        if effort != "quick":  # As users search an index with vectors.
            queries = [query.without_profile() for query in queries]
        options = Options(effort=effort)
        rankings = ordered_map(lambda query: self.ranker.rank(query, options), queries, self.searcher.threads)
        return {
            query.protein.id: Ranked.of(ranking, self.names)
            for query, ranking in zip(queries, rankings, strict=True)
        }

    def _with_margins(self, scorers: dict[str, Scorer], queries: Sequence[Query]) -> dict[str, Scorer]:
        """Each effort's searches show the margin that its scorers need."""
        self.ranker.scorers = scorers
        efforts: dict[str, Effort] = {
            name: "normal" if name in (BY_VECTORS, BY_DISTANCE) else "quick" for name in scorers
        }
        # Letters that match strongly across folds show homology. Vectors do so for look-alike folds too, and
        # a sample holds too few of those to excuse any.
        margins = {
            effort: fit_margin(
                self._search(queries, effort), self.labels, len(self.names), trims=effort == "quick"
            )
            for effort in set(efforts.values())
        }
        return {name: scorer.raised(margins[efforts[name]]) for name, scorer in scorers.items()}

    def fit(self) -> tuple[dict[str, Scorer], Judgement]:
        """The scorers from all queries, and the check of those that the held-out folds had no part in."""
        fitted, checked = self._split(self.queries)
        self.ranker.scorers = self._with_margins(self._fit([search for search, _ in self.searches]), fitted)
        hits = self._search(checked, "normal")
        scorers = self._fit([first + second for first, second in self.searches])
        return self._with_margins(scorers, self.queries), Judgement(hits, list(hits), self.labels)


def fit_calibration(
    model: Model,
    labelled: Sequence[tuple[Protein, Label]],
    queries: Sequence[Protein],
    *,
    background: Source | None = None,
    large: Index | None = None,
    index: str | Path | None = None,
    device: str,
    threads: int | None,
    progress: Stages,
) -> Judgement:
    """Replace the model's calibration, and return the check. The searches run under the present one."""
    with tempfile.TemporaryDirectory(prefix="homsearch-") as temporary:
        scratch = Path(temporary)
        model.save(scratch / "model")

        def searcher(proteins: Iterator[Protein], folder: Path) -> Searcher:
            if (folder / MANIFEST).exists():
                built = Index(folder)
            else:
                built = build_index(
                    proteins, index=folder, model=scratch / "model", vectors=True, device=device,
                    threads=threads, progress=progress,
                )  # fmt: skip
            built.require_vectors()
            if built.manifest.model_checksum != model.checksum:
                raise InputError(f"{folder} was built with another model; choose another --index")
            built.model = model
            return searcher_for(built, large, device, threads)

        calibration = Calibration(
            searcher((protein for protein, _ in labelled), Path(index or scratch / "labelled")),
            {protein.id: label for protein, label in labelled},
            queries[:: -(-len(queries) // MOST_QUERIES)],
            searcher(read_proteins(background), scratch / "background") if background else None,
            progress,
        )
        scorers, judgement = calibration.fit()
        model.calibration = {name: scorer.to_store() for name, scorer in scorers.items()}
    return judgement


def calibrate(
    sets: Source,
    *,
    model: str | Path,
    queries: Source | None = None,
    background: Source | None = None,
    enrich: str | Path | Index | None = None,
    index: str | Path | None = None,
    plot: Plot = None,
    device: str = DEVICE,
    threads: int | None = None,
    progress: Stages = no_stages,
) -> dict[str, float]:
    """Fit the scores and nulls of the model in the folder `model`, and write them beside its weights.

    Returns the measures of `benchmark` for a quarter of the queries' folds, under a fit without them.

    Args:
        sets: Labelled sequences, as for `train`.
        queries: Those of them that the model never trained on. By default, all.
        background: Whole proteins, to search with their reversed sequences and with Markov decoys.
        enrich: A large database. Some queries also search with their relatives in it, as deep families.
        index: Keep or reuse an index that holds the sets.
    """
    folder = model_folder(str(model))
    if folder != Path(model):
        raise InputError(f"{model} is a shipped model; copy {folder}, and calibrate the copy")
    if not is_writable(folder):
        raise OutputError(f"cannot write {folder}; copy the model, and calibrate the copy")
    loaded = load_model(folder)
    if loaded.kind.learns_from_database:
        raise InputError("a ProtEmbed model is calibrated as its index is built")
    labelled = named_apart(read_sets(sets, fewest=8))
    by_sequence = {protein.sequence: protein for protein, _ in labelled}
    asked = list(read_proteins(queries)) if queries else list(by_sequence.values())
    if unknown := [protein.id for protein in asked if protein.sequence not in by_sequence]:
        raise InputError(f"{len(unknown)} of the queries are not in {sets}: {first_few(unknown)}")
    large, sources = open_large(enrich, model)
    with drawing(plot, inputs=[sets, queries, background, *sources]) as figure:
        judgement = fit_calibration(
            loaded, labelled, [by_sequence[protein.sequence] for protein in asked], background=background,
            large=large, index=index, device=device, threads=threads, progress=progress,
        )  # fmt: skip
        loaded.save_calibration(folder)
        if figure:
            draw(figure, {"homsearch": judgement})
    return judgement.summary()


def named_apart(members: Sequence[Member]) -> list[tuple[Protein, Label]]:
    """Each member's labelled stretch, under a name that no other has."""
    names = distinct_names([member.id for member in members])
    return [
        (Protein(name, m.sequence[m.start : m.end]), m.label) for name, m in zip(names, members, strict=True)
    ]
