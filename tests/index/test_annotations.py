import io
import json
import shutil
from dataclasses import replace

import pytest
from conftest import fasta
from typer.testing import CliRunner

import homsearch
from homsearch import BadIndexError, InputError, Protein
from homsearch.cli import app
from homsearch.io.annotations import read_annotation_table

ACP = Protein(
    "sp|P0A6A8|ACP", "MSTIEERVKKIIGEQLGVKQEEVTNNASFVEDLGADSLDTVELVMALEEEFDTEIPDEEAEKITTVQAAIDYINGHQA"
)
UBIQUITIN = Protein(
    "u", "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG", "tag"
)
TABLE = (
    "Entry,Product,GO term,Organism\nP0A6A8,Acyl carrier protein,GO:1,=E. coli\nP0A6A8,,GO:2,\nu,,,yeast\n"
)
ACP_CELLS = {"product": "Acyl carrier protein", "go_term": "GO:1; GO:2", "organism": "=E. coli"}
UBIQUITIN_CELLS = {"product": None, "go_term": None, "organism": "yeast"}


def build(proteins, folder, table=TABLE, **options):
    table = table and io.StringIO(table)
    return homsearch.build_index(proteins, index=folder, model="fast", annotations=table, **options)


def cells(index):
    return [index.database.protein(number).annotations for number in range(len(index.database))]


@pytest.fixture(scope="module")
def annotated(tmp_path_factory):
    return build([ACP, UBIQUITIN], tmp_path_factory.mktemp("annotated"))


@pytest.mark.parametrize(
    "text",
    [
        "id\tEC number\na\t1.1.1.1\n",
        "My enzymes, 2024\n\nid\tEC number\nother\t2.2.2.2\na\t1.1.1.1\n",
        "Enzymes;;\nEC number;id;\n1.1.1.1;a;\n;;\n",
        "## made by a tool\n#query\tEC number\na\t1.1.1.1\nb\t-\n## 2 queries\n",
        ",id,EC number\n0,a,1.1.1.1\n",
    ],
)
def test_a_table_as_people_save_it(text):
    columns, rows = read_annotation_table(io.StringIO(text), {"a"})
    assert (columns, rows) == (["ec_number"], {"a": ["1.1.1.1"]})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,kinase\n", "needs a header"),
        ("id,name\nb,kinase\n", "no row"),
        ("id,name\na,kinase, putative\n", "line 2"),
        ("id,Name,name\na,b,c\n", "two columns"),
    ],
)
def test_an_unclear_table_is_refused_before_anything_is_written(text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        build(replace(ACP, id="a"), tmp_path / "index", text)
    assert not (tmp_path / "index").exists()


def test_every_output_shows_the_columns(annotated, tmp_path):
    def output(*words):
        done = CliRunner().invoke(app, ["query", ACP.sequence, "--index", str(annotated.folder), *words])
        assert done.exit_code == 0
        return done.stdout

    header, row = (line.split("\t")[-3:] for line in output().splitlines())
    assert header == ["product", "go_term", "target_organism"]
    assert row == ["Acyl carrier protein", "GO:1; GO:2", "'=E. coli"]
    assert output("--format", "blast6").count("\t") == 11
    assert output("--format", "blast6", "--columns", "+go_term").endswith("\tGO:1; GO:2\n")
    assert json.loads(output("--format", "json"))["target_organism"] == "=E. coli"
    for kind in ("table", "pairwise", "fasta", "a3m", "afa", "stockholm"):
        assert "GO:1; GO:2" in output("--format", kind)
    results = homsearch.query([ACP, UBIQUITIN], index=annotated)
    assert results.to_frame().target_organism.tolist() == ["=E. coli", "yeast"]
    homsearch.write_results(iter(list(results)), tmp_path / "hits.csv", columns="target,product")
    assert (tmp_path / "hits.csv").read_text().endswith("Acyl carrier protein\nu,NA\n")
    assert homsearch.rbh(UBIQUITIN, annotated, effort="quick").to_frame("target_organism").values == [
        ["yeast"]
    ]


def test_annotate_takes_its_names_from_the_columns(annotated, tmp_path):
    (row,) = homsearch.annotate(replace(ACP, id="mine"), database=annotated, output=tmp_path / "names.tsv")
    assert (row.product, row.annotations) == ("acyl carrier protein", ACP_CELLS)
    assert (tmp_path / "names.tsv").read_text().splitlines()[0].endswith("target_product\tgo_term\torganism")
    homsearch.domains(ACP, database=annotated, output=tmp_path / "domains.gff")
    assert "go_term=GO:1%3B GO:2" in (tmp_path / "domains.gff").read_text()


def test_columns_follow_their_records_through_changes(annotated, tmp_path):
    folder = shutil.copytree(annotated.folder, tmp_path / "a")
    corrected = replace(UBIQUITIN, sequence=UBIQUITIN.sequence[:-2])
    table = io.StringIO("id,note,organism\nnew,mine,\n")
    added = homsearch.add_to_index([corrected, replace(ACP, id="new")], index=folder, annotations=table)
    new = dict.fromkeys(ACP_CELLS) | {"note": "mine"}
    assert cells(added) == [ACP_CELLS | {"note": None}, UBIQUITIN_CELLS | {"note": None}, new]

    namesake = build(replace(ACP, id="u"), tmp_path / "b", None)
    folders = [annotated.folder, namesake.folder]
    merged = homsearch.merge_indexes(folders, index=tmp_path / "c")
    assert (
        cells(merged)
        == cells(homsearch.Index(folders))
        == [ACP_CELLS, UBIQUITIN_CELLS, dict.fromkeys(ACP_CELLS)]
    )
    assert cells(build(UBIQUITIN, merged.folder, None, force=True)) == [UBIQUITIN_CELLS]
    assert cells(build(replace(ACP, id="u"), merged.folder, None, force=True)) == [{}]
    assert not list(merged.folder.glob("annotations-*"))


def test_a_new_table_replaces_the_old_one_and_no_shard(annotated, tmp_path):
    folder = shutil.copytree(annotated.folder, tmp_path / "a")
    source = fasta(tmp_path / "a.fa", [ACP, UBIQUITIN])
    for given, note in ((source, "first"), (folder, "second")):
        index = build(given, folder, f"id,note\nu,{note}\n")
        assert cells(index) == [{"note": None}, {"note": note}]
        assert index.manifest.shards == annotated.manifest.shards
    assert homsearch.info(folder).annotations == ["note"]
    (path,) = folder.glob("annotations-*")
    path.write_text(path.read_text().replace("second", "secund"))
    assert "damaged" in homsearch.info(folder).problems[0]
    with pytest.raises(BadIndexError, match="damaged"):
        list(homsearch.query(ACP, index=folder))


def test_the_table_is_watched_and_spared_like_the_fasta(tmp_path):
    folder = build([ACP, UBIQUITIN], tmp_path / "a", None, vectors=False).folder
    table = tmp_path / "table.csv"
    table.write_text("id,note\nu,first\n")
    homsearch.build_index(folder, annotations=table)
    with pytest.raises(homsearch.OutputError):
        homsearch.write_results(homsearch.query(ACP, index=folder), table)
    table.write_text("id,note\nu,second\n")
    with pytest.raises(BadIndexError, match="--annotations"):
        homsearch.query(ACP, index=folder)
    homsearch.add_to_index(UBIQUITIN, index=folder, annotations=table)
    assert not homsearch.info(folder).changed_sources
    assert cells(homsearch.Index(folder)) == [{"note": None}, {"note": "second"}]
