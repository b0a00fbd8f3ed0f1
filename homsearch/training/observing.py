"""Running real searches, and recording the measurements of every region that they score."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from homsearch.engine.probe import Query
from homsearch.engine.ranking import Observer, Ranker
from homsearch.options import Options
from homsearch.runtime.parallel import Progress, ordered_map
from homsearch.stats.calibration import Curve, Features, chances, summed

RELATED, UNKNOWN, UNRELATED = 1, 0, -1
SAMPLED = 8  # Random targets for each query.
Table = dict[str, np.ndarray]  # A region's measurements, and its `query`, `target`, `truth` and `pairs`.


@dataclass
class Observations:
    """By scorer: the regions that searches scored, and those of random unrelated targets."""

    searched: dict[str, Table] = field(default_factory=dict)
    sampled: dict[str, Table] = field(default_factory=dict)
    unrelated_pairs: float = 0.0  # Of domains, in all that was searched.
    groups: list[str] = field(default_factory=list)  # For each query. Those of one group are homologs.

    def __add__(self, other: Observations) -> Observations:
        def both(ours: dict[str, Table], theirs: dict[str, Table]) -> dict[str, Table]:
            return {
                name: joined([ours[name], t | {"query": t["query"] + len(self.groups)}])
                for name, t in theirs.items()
            }

        return Observations(
            both(self.searched, other.searched),
            both(self.sampled, other.sampled),
            self.unrelated_pairs + other.unrelated_pairs,
            self.groups + other.groups,
        )


def joined(tables: Sequence[Table]) -> Table:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def best_of_each_pair(table: Table, curves: dict[str, Curve]) -> Table:
    """The row of each query and target that scores highest, with its `score`."""
    scores = summed(curves, table)
    order = np.lexsort((-scores, table["target"], table["query"]))
    pairs = np.stack([table["query"][order], table["target"][order]])
    first = order[np.append(True, np.diff(pairs).any(0))]
    return {name: column[first] for name, column in (table | {"score": scores}).items()}


def observe(
    ranker: Ranker,
    aligns: bool,
    lengths: np.ndarray,
    queries: Sequence[Query],
    groups: Sequence[str],
    truths: Callable[[int], np.ndarray],
    threads: int,
    progress: Progress,
) -> Observations:
    """Search with each query, with its predicted profile and without. `truths` relates it to every target."""
    options = Options()

    def search(number: int) -> tuple[list[tuple[bool, str, Table]], float]:
        query, truth, rows = queries[number], truths(number), []
        pairs = chances(len(query.protein.sequence), lengths)
        unrelated = np.flatnonzero(truth == UNRELATED)

        def recorder(sampled: bool) -> Observer:
            def record(name: str, targets: np.ndarray, features: Features) -> np.ndarray:
                rows.append((sampled, name, {**features, "target": targets}))
                return truth[targets] == UNRELATED

            return record

        plain = query.without_profile()
        ranker.rank(plain, options, recorder(False))
        if aligns:
            for version in [plain] if query.embedding.logits is None else [plain, query]:
                ranker.rank(version, replace(options, effort="quick"), recorder(False))
        ranker.measure(query, np.random.default_rng(number).permutation(unrelated)[:SAMPLED], recorder(True))
        for _, _, table in rows:
            targets = table["target"]
            table |= {
                "query": np.full(len(targets), number),
                "truth": truth[targets],
                "pairs": pairs[targets],
            }
        return rows, pairs[unrelated].sum()

    tables, found = defaultdict(list), Observations(groups=list(groups))
    for done, (rows, pairs) in enumerate(ordered_map(search, range(len(queries)), threads), 1):
        found.unrelated_pairs += pairs
        for sampled, name, table in rows:
            tables[sampled, name].append(table)
        progress(done, len(queries))
    for (sampled, name), parts in tables.items():
        (found.sampled if sampled else found.searched)[name] = joined(parts)
    return found
