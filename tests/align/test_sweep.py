import math

import numpy as np
import pytest

from homsearch.align import UNIT, Scoring
from homsearch.align.sweep import forward
from homsearch.align.traceback import STRIP_CELLS, best_path, mask

SCORING = Scoring(5.0, 1.0)
UNMASKED = np.empty(0, np.int32)


def vectors(rng, length):
    raw = rng.normal(size=(length, 32))
    return np.round(raw / np.linalg.norm(raw, axis=1, keepdims=True) * 120).astype(np.int8)


def related_pair(seed):
    """Random flanks around a shared stretch that has a gap on each side."""
    rng = np.random.default_rng(seed)
    a, b, c = (vectors(rng, rng.integers(1, 25)) for _ in range(3))
    noise = [vectors(rng, rng.integers(0, 20)) for _ in range(6)]
    return np.vstack([noise[0], a, noise[1], b, c, noise[2]]), np.vstack(
        [noise[3], a, b, noise[4], c, noise[5]]
    )


def matches(query, target):
    return query.astype(float) @ target.astype(float).T * SCORING.scale / UNIT**2 - SCORING.shift


def reference(query, target, plus):
    match = matches(query, target)
    m, x, y = np.full((3, len(query) + 1, len(target) + 1), -np.inf)
    for i, j in np.ndindex(match.shape):
        m[i + 1, j + 1] = match[i, j] + plus.reduce([0, m[i, j], x[i, j], y[i, j]])
        x[i + 1, j + 1] = plus(m[i + 1, j] - SCORING.gap_open, x[i + 1, j] - SCORING.gap_extend)
        y[i + 1, j + 1] = plus(m[i, j + 1] - SCORING.gap_open, y[i, j + 1] - SCORING.gap_extend)
    return plus.reduce(m.ravel())


def path_score(query, target, path):
    gaps = np.diff(path, axis=0) - 1
    assert (gaps >= 0).all() and (gaps.min(axis=1) == 0).all()
    costs = SCORING.gap_open + (gaps[gaps > 0] - 1) * SCORING.gap_extend
    return matches(query, target)[path[:, 0], path[:, 1]].sum() - costs.sum()


@pytest.mark.parametrize("seed", range(25))
def test_forward_equals_the_plain_recurrence(seed):
    query, target = related_pair(seed)
    if seed % 3 == 0:
        target = vectors(np.random.default_rng(seed + 99), seed + 1)
    expected = reference(query, target, np.logaddexp) - math.log(len(query) * len(target))
    assert forward(SCORING.profile(query), target.view(np.int32), UNMASKED) == pytest.approx(
        expected, abs=0.05
    )


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("strip_cells", [1, STRIP_CELLS])
def test_traceback_finds_the_best_alignment(seed, strip_cells):
    query, target = related_pair(seed)
    path = best_path(SCORING.profile(query), target.view(np.int32), UNMASKED, strip_cells)
    assert path_score(query, target, path) == pytest.approx(reference(query, target, np.maximum), abs=0.02)


def test_long_identical_proteins_do_not_overflow():
    protein = vectors(np.random.default_rng(0), 6000)
    profile, words = SCORING.profile(protein), protein.view(np.int32)
    diagonal = (np.square(protein.astype(float)).sum(1) * SCORING.scale / UNIT**2 - SCORING.shift).sum()
    assert forward(profile, words, UNMASKED) == pytest.approx(diagonal, rel=0.002)
    assert (best_path(profile, words, UNMASKED, STRIP_CELLS) == np.arange(6000)[:, None]).all()


def test_masking_reveals_a_second_copy():
    rng = np.random.default_rng(1)
    domain = vectors(rng, 40)
    words = np.vstack([domain, vectors(rng, 100), domain[:30]]).view(np.int32)
    profile, variants = SCORING.profile(domain), np.zeros(len(words), np.int32)
    starts = []
    for _ in range(2):
        path = best_path(profile, words, variants, STRIP_CELLS)
        starts.append(path[0].tolist())
        profile, variants = mask(profile, variants, path)
    assert starts == [[0, 0], [0, 140]]
    assert forward(profile, words, variants) < 5
