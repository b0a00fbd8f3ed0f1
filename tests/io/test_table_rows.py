import pytest

from homsearch.io.hit_tables import read_hits
from homsearch.io.labels import read_label_table
from homsearch.io.spans import Span, read_spans
from homsearch.io.tables import read_rows
from homsearch.runtime.errors import InputError


@pytest.fixture
def save(tmp_path):
    def save(text):
        (tmp_path / "table").write_text(text, encoding="utf-8")
        return tmp_path / "table"

    return save


@pytest.mark.parametrize(
    "text",
    [
        "id\tlabel\na\tx;y\n",
        "id,label\na,x;y\n",
        'sep=;\nid;label\n;\na;"x;y"\n',
        '"","id","label"\n"1","a","x;y"\n',
        "\ufeffid\tlabel\n# note\na\0\t\x1b[1mx;y\x1b[0m\n",
    ],
)
def test_cells_however_they_are_saved(save, text):
    assert [cells for _, cells in read_rows(save(text))] == [["id", "label"], ["a", "x;y"]]


def test_quoted_cells_may_span_lines_but_must_end(save):
    assert [cells for _, cells in read_rows(save('"a\nb",1\nc,2\n'))] == [["a\nb", "1"], ["c", "2"]]
    with pytest.raises(InputError, match=r"line 1 .* unmatched"):
        list(read_rows(save('"a,1\nc,2\n')))


def test_headings_say_which_column_is_which(save):
    assert read_spans(save("Length,End,Protein ID,Start\n90,40,a,11\n")) == {"a": [Span(10, 40)]}
    assert read_label_table(save("id\tsize\tlabel\na\t90\tkinase\n"), {"a"})["a"].fold == "kinase"
    found = read_hits(save("Hits\ntarget;evalue;query\n;(log);\nb;0,1;a\n"), {"a", "b"})
    assert found == {"a": [("b", 0.1, ["a", "b", "0,1"])]}


def test_hits_of_unknown_proteins_are_left_out_aloud(save, caplog):
    (rows,) = read_hits(save("a\tb\nA\tb\n"), {"a", "b"}).values()
    assert [row.cells for row in rows] == [["a", "b"]]
    assert "line 2" in caplog.text
