from dataclasses import replace

import homsearch
from homsearch.workflows.families import USUAL_TIES


def test_every_copy_of_a_best_hit_gets_a_row(named):
    protein = named["P0A1A0"]
    copies = [replace(protein, id=f"copy{k}") for k in range(USUAL_TIES + 2)]
    (result,) = homsearch.rbh(protein, [named["K4G713"], *copies], model="fast")
    assert sorted(hit.target.id for hit in result.hits) == [copy.id for copy in copies]
