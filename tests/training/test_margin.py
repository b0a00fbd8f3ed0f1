import numpy as np
import pytest

from homsearch.evaluate.measures import Ranked
from homsearch.io.labels import Label
from homsearch.training.margin import fit_margin


@pytest.mark.parametrize(("leniency", "low", "high"), [(0.3, 1, 1), (5, 4, 8)])
def test_the_margin_undoes_a_lenient_null(leniency, low, high):
    rng, hits, labels = np.random.default_rng(0), {}, {}
    for k in range(1500):
        names = [f"{k}.{member}" for member in range(10)]
        labels |= dict.fromkeys(names, Label(str(k), str(k), str(k)))
        strangers = [f"{(k + step) % 1500}.0" for step in range(1, 21)]
        evalues = np.append(np.full(9, 1e-9), rng.exponential(1 / leniency, 20).cumsum())
        hits[names[0]] = Ranked(names[1:] + strangers, evalues)
    deep, middle, shallow = fit_margin(hits, labels, len(labels), trims=False).values()
    assert low <= shallow <= middle <= high and middle <= deep <= 2 * high
