"""ROC scores and error rates.

The same superfamily is true and another fold false. The same fold alone is ignored, as is the query.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from homsearch.engine.ranking import Ranking
from homsearch.io.labels import Label

FAMILY, SUPERFAMILY, FOLD, FALSE = range(4)  # The closest level that a pair shares.
MEASURES = ("roc1", "roc50", "roc1_remote", "roc50_remote", "family", "superfamily", "fold")


@dataclass(frozen=True)
class Ranked:
    """One query's targets, best first. Other programs have no q-values, and some no E-values."""

    targets: Sequence[str]
    evalues: np.ndarray
    qvalues: np.ndarray | None = None

    @classmethod
    def of(cls, ranking: Ranking, names: Sequence[str]) -> Ranked:
        """`names` has the identifier of each protein of the database."""
        return cls([names[number] for number in ranking.targets], ranking.evalues, ranking.qvalues)


def _area(wanted: np.ndarray, false_before: np.ndarray, limit: int, possible: int) -> float:
    return np.maximum(limit - false_before[wanted], 0).sum() / limit / possible if possible else np.nan


class Judgement:
    """One program's hits, judged. `by_query` has NaN where a measure does not apply to a query."""

    def __init__(
        self, hits: Mapping[str, Ranked], queries: Sequence[str], labels: Mapping[str, Label]
    ) -> None:
        sizes = [Counter(level) for level in zip(*labels.values(), strict=True)]
        rows, levels, evalues, qvalues, self.true_pairs = [], [], [], [], 0
        for query in queries:
            own, ranked = labels[query], hits.get(query, Ranked([], np.empty(0)))
            kept = [k for k, target in enumerate(ranked.targets) if target != query and target in labels]
            others = [labels[ranked.targets[k]] for k in kept]
            level = np.array(
                [
                    (o.family != own.family) + (o.superfamily != own.superfamily) + (o.fold != own.fold)
                    for o in others
                ],
                int,
            )
            family, superfamily, fold = (size[name] for size, name in zip(sizes, own, strict=True))
            false_before = np.cumsum(level == FALSE)
            row = [_area(level <= SUPERFAMILY, false_before, n, superfamily - 1) for n in (1, 50)]
            row += [_area(level == SUPERFAMILY, false_before, n, superfamily - family) for n in (1, 50)]
            # Foldseek's rule, with its denominators, for queries that have relatives at all three levels.
            totals = (family - 1, superfamily - family + 1, fold - superfamily + 1)
            applies = 1 < family < superfamily < fold
            row += [_area(level == k, false_before, 1, total * applies) for k, total in enumerate(totals)]
            rows.append(row)
            levels.append(level)
            evalues.append(ranked.evalues[kept])
            if ranked.qvalues is not None:
                qvalues.append(ranked.qvalues[kept])
            self.true_pairs += superfamily - 1
        self.queries, self.by_query = list(queries), dict(zip(MEASURES, np.array(rows).T, strict=True))
        self.true, self.false = np.concatenate(levels) <= SUPERFAMILY, np.concatenate(levels) == FALSE
        self.evalues, self.qvalues = np.concatenate(evalues), np.concatenate(qvalues) if qvalues else None

    def error_rate(self, qvalue: float) -> tuple[float, float]:
        """The real false discovery rate, pooled over queries, and the share of true pairs found."""
        assert self.qvalues is not None
        true, false = (int(np.sum(kind & (self.qvalues <= qvalue))) for kind in (self.true, self.false))
        return false / max(1, true + false), true / max(1, self.true_pairs)

    def pooled_curve(self) -> tuple[np.ndarray, np.ndarray]:
        """False hits per query against the share of true pairs, over all queries' hits by E-value."""
        order = np.argsort(self.evalues, kind="stable")
        return np.cumsum(self.false[order]) / len(self.queries), np.cumsum(self.true[order]) / max(
            1, self.true_pairs
        )

    def summary(self) -> dict[str, float]:
        out = {name: float(np.nanmean(v)) for name, v in self.by_query.items() if not np.isnan(v).all()}
        for limit in (0.001, 0.01, 0.05, 0.1) if self.qvalues is not None else ():
            out[f"fdr@{limit}"], out[f"found@{limit}"] = self.error_rate(limit)
        for limit in (0.001, 0.01, 0.1, 1, 10) if not np.isnan(self.evalues).any() else ():
            out[f"false@{limit}"] = np.count_nonzero(self.false & (self.evalues <= limit)) / len(self.queries)
        return out


def wilcoxon(ours: Judgement, theirs: Judgement, measure: str) -> float:
    """The two-sided p-value of the signed-rank test over queries."""
    from scipy import stats

    differences = np.nan_to_num(ours.by_query[measure] - theirs.by_query[measure])
    return float(stats.wilcoxon(differences[differences != 0]).pvalue) if differences.any() else 1.0
