"""Training a ProtEmbed model on the database that it will index."""

import hashlib
import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy.sparse import block_diag, csr_array

from homsearch.io.labels import Label, read_label_table
from homsearch.io.sequences import Protein
from homsearch.models.model import Model
from homsearch.models.protembed.bridges import Bridges
from homsearch.models.protembed.cache import cached_map
from homsearch.models.protembed.domains import Domains, cut, sparse, weigh
from homsearch.models.protembed.encoder import PROGRAMS
from homsearch.models.protembed.inputs import read_links, read_structure_pairs
from homsearch.models.protembed.learning import Task, class_task, learn, ranking_task
from homsearch.models.protembed.search_program import Arrays, may_be_cut
from homsearch.models.protembed.settings import ProtEmbedSettings
from homsearch.models.windows import round_l1
from homsearch.runtime import programs
from homsearch.runtime.errors import InputError
from homsearch.runtime.parallel import Stages

log = logging.getLogger(__name__)
RELATED = 0.1  # The E-value under which a hit should end up near its query.
NULL = Path(__file__).with_name("null.json")  # Of real strangers; see recipes/protembed_null.py.


def _null(size: int) -> dict:
    """A query has as many chance hits in a small database as in a large one, so each pair is likelier."""
    null = json.loads(NULL.read_text())
    rise = np.log(max(1, null.pop("domains") / size))
    return null | {"log_survival": np.minimum(np.add(null["log_survival"], rise), 0).tolist()}


def _pair_task(pairs: np.ndarray, rivals: np.ndarray, size: int) -> list[Task]:
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    related = csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(size, size))
    return [ranking_task(related, rivals)] if len(pairs) else []


def _class_rows(labels: Sequence[Label]) -> csr_array:
    """A row for each superfamily, in sorted order, that averages its centroid and its fold's."""
    folds = {label.superfamily: label.fold for label in labels}
    numbers = np.unique([folds[name] for name in sorted(folds)], return_inverse=True)[1] + len(folds)
    return sparse([{k: 0.5, fold: 0.5} for k, fold in enumerate(numbers.tolist())], int(numbers.max()) + 1)


class Fitting:
    """Making one checks the programs and tables, before any long work."""

    def __init__(
        self, proteins: Sequence[Protein], settings: ProtEmbedSettings, large: Iterable[Protein] | None = None
    ) -> None:
        """`large` has the proteins of `settings.enrich`."""
        programs.require(*PROGRAMS[settings.program].PROGRAMS)
        self.settings = settings
        self.sequences = list(dict.fromkeys(p.sequence for p in proteins))
        places = {sequence: number for number, sequence in enumerate(self.sequences)}
        numbers = {protein.id: places[protein.sequence] for protein in proteins}
        tabled = settings.table or settings.labels or settings.structure_pairs
        if tabled and any(numbers[protein.id] != places[protein.sequence] for protein in proteins):
            raise InputError(
                "different sequences share an identifier, so a table cannot name them; rename them"
            )
        self.links = settings.table and read_links(settings.table, numbers, list(map(len, self.sequences)))
        labels = read_label_table(settings.labels, numbers) if settings.labels else {}
        self.labels: Mapping[int, Label] = {numbers[name]: label for name, label in labels.items()}
        self.pairs = np.empty((0, 2), int)
        if settings.structure_pairs:
            self.pairs = read_structure_pairs(settings.structure_pairs, numbers, settings.structure_cutoff)
        self.bridges = None if large is None else Bridges(large)

    @property
    def digest(self) -> str:
        """Of all but the proteins that decides the model."""
        given = self.settings, self.labels, self.pairs.tobytes(), [row.tobytes() for row in self.links or ()]
        text = repr(given) + (self.bridges.digest if self.bridges else "")
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    def _search(
        self, references: Sequence[str], cache: Path, threads: int, progress: Stages
    ) -> tuple[list[np.ndarray], Arrays]:
        """Each protein's hits, and the arrays that the program needs for later queries."""
        if self.links:
            return self.links, {}
        name = self.settings.program
        prepared = PROGRAMS[name].prepare(references, cache, threads, progress)
        search = PROGRAMS[name](references, prepared).search
        return cached_map(search, references, cache / name, threads, progress(name), may_be_cut), prepared

    def _tasks(
        self, evalues: csr_array, features: csr_array, domains: Domains
    ) -> tuple[list[Task], csr_array]:
        """The main task and the auxiliary ones, and the features with any rows that those add."""
        size = len(domains)
        hits = evalues.tocoo()
        tasks = _pair_task(np.stack(hits.coords, 1)[hits.data < RELATED], np.arange(size), size)
        if len(pairs := domains.at(self.pairs)):
            tasks += _pair_task(np.r_[pairs, pairs[:, ::-1]], np.unique(pairs), size)
        if self.labels:
            members = domains.at(np.array(list(self.labels)))
            labels = list(self.labels.values())
            classes = np.unique([label.superfamily for label in labels], return_inverse=True)[1]
            centroids = self.settings.label_task == "centroids"
            tasks.append(class_task(members, classes, size if centroids else None))
            features = block_diag([features, _class_rows(labels)], "csr") if centroids else features
        return tasks, features

    def fit(self, cache: Path, threads: int, progress: Stages) -> Model:
        """`cache` is a folder for the searches of these very proteins."""
        settings = self.settings
        references = self.sequences
        folder = cache
        if self.bridges:
            folder = cache / f"enriched-{self.bridges.digest}"
            recruits = self.bridges.recruit(references, folder / "bridges", threads, progress("recruiting"))
            log.info("recruited %d bridging domains", len(recruits))
            references = references + recruits
        links, kept = self._search(references, folder, threads, progress)
        whole = {*self.labels, *self.pairs.ravel().tolist()}  # A label or a structure is of the whole record.
        cuts = [
            [0, len(sequence)] if k in whole else cut(len(sequence), links[k])
            for k, sequence in enumerate(references)
        ]
        domains = Domains.of(cuts)
        log.info("%d different proteins make %d domains", len(cuts), len(domains))
        rows = [row for own, found in zip(cuts, links, strict=True) for row in domains.evalues(own, found)]
        evalues = sparse([row | {k: 0.0} for k, row in enumerate(rows)], len(domains))  # Each finds itself.
        weights = weigh(evalues, settings.sigma)
        features = csr_array(weights / weights.sum(1)[:, None])
        tasks, extended = self._tasks(evalues, features, domains)
        w = learn(
            extended,
            tasks,
            settings.size,
            settings.rate,
            settings.epochs_for(len(domains)),
            progress("learning"),
        )
        w = w[: len(domains)]
        letters = np.frombuffer("".join(references).encode(), np.uint8)
        kept = {**kept, "w": w, "points": round_l1(features @ w), "letters": letters, **vars(domains)}
        arrays = {f"protembed.{name}": array for name, array in kept.items()}
        config = {"program": settings.program, "sigma": settings.sigma, "searches": cache.name}
        targets = sum(len(own) - 1 for own in cuts[: len(self.sequences)])
        return Model("protembed", config, arrays, _null(targets))
