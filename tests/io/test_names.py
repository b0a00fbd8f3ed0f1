from homsearch.io.names import distinct_names
from homsearch.io.queries import read_queries
from homsearch.io.sequences import Protein


def test_a_proteins_own_identifier_is_never_given_to_another():
    queries = read_queries([Protein(name, "MKVLAW") for name in ("x", "x", "x#2", "x#2", "x")])
    assert [query.id for query in queries] == ["x", "x#3", "x#2", "x#2#2", "x#4"]


def test_many_repeats_among_many_taken_names():
    names = ["x"] * 50_000 + [f"x#{number}" for number in range(2, 50_000)]
    assert len(set(distinct_names(names))) == len(names)
