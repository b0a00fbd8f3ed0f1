import io
import logging
from dataclasses import replace

import pytest
from Bio import SeqIO
from Bio.Data.CodonTable import standard_dna_table
from Bio.Seq import Seq
from Bio.SeqFeature import SeqFeature, SimpleLocation
from Bio.SeqRecord import SeqRecord
from scipy.stats import false_discovery_control
from typer.testing import CliRunner

import homsearch
from homsearch import InputError, OutputError, Protein
from homsearch.cli import app
from homsearch.engine.searcher import Searcher
from homsearch.workflows.annotation.matches import Match, run_qvalues, without_overlaps
from homsearch.workflows.annotation.voting import choose_name

CARRIER = "MSTIEERVKKIIGEQLGVKQEEVTNNASFVEDLGADSLDTVELVMALEEEFDTEIPDEEAEKITTVQAAIDYINGHQA"
UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"
COLD_SHOCK = "MSGKMTGIVKWFNADKGFGFITPDDGSKDVFVHFSAIQNDGYKSLDEGQKVSFTIESGAKGPAAGNVTSL"
ORPHAN = "MWHCYNRCMWPHYWCNRMHW"
WHOLE = Match("db", "protein", "t", "t", "", "", "", False, False, 100, 1e-30, 35, 1, 100, 1, 1)


def match(name, **changes):
    score = changes.get("score", WHOLE.score)
    return replace(WHOLE, name=name, **{"evalue": 10 ** (-0.3 * score)} | changes)


@pytest.mark.parametrize(
    ("matches", "product", "level"),
    [
        ([match("", score=300, identity=99), match("enolase", identity=70)], "enolase", "ortholog"),
        ([match("enolase 2")], "enolase family protein", "family"),
        ([match("enolase", identity=18)], "enolase superfamily protein", "superfamily"),
        ([match("enolase", identity=95, qcov=0.3)], "enolase domain-containing protein", "superfamily"),
        ([match("enolase", identity=95, tcov=0.2)], "enolase-related protein", "superfamily"),
        ([match("enolase", identity=95, is_fragment=True)], "enolase-related protein", "superfamily"),
        ([match("competence protein ComEC")], "ComEC family competence protein", "family"),
        ([match("IS3 family transposase", tcov=0.2)], "IS3-related transposase", "superfamily"),
        ([match("cytochrome P450 2C")], "cytochrome P450 family protein", "family"),
        ([match("LysR family protein")], "LysR family protein", "family"),
        (
            [match("crystallin", score=110), match("sugar kinase 1"), match("putative sugar kinase YdjH")],
            "sugar kinase family protein",
            "family",
        ),
        ([match("ribose kinase"), match("fructose kinase")], "kinase family protein", "family"),
        ([match("SH2 domain", kind="family", qcov=0.2)], "SH2 domain-containing protein", "family"),
    ],
)  # fmt: skip
def test_the_name_claims_no_more_than_the_hits_show(matches, product, level):
    call = choose_name(matches)
    assert (call.product, call.level) == (product, level)


def test_unnamed_hits_name_nothing():
    assert choose_name([match("", identity=100)]) is None


def test_tiling_trims_neighbours_and_drops_rivals():
    spans = [(1, 100), (5, 95), (91, 200), (1, 300), (250, 290)]
    tiles = without_overlaps(
        match("x", start=start, end=end, score=99 - k) for k, (start, end) in enumerate(spans)
    )
    assert [(one.start, one.end) for one in tiles] == [(1, 100), (101, 200), (250, 290)]


def test_qvalues_count_the_proteins_without_a_call():
    evalues = [4e-3, 1e-9, 5e-3, 1e-4]
    assert run_qvalues(evalues, 10) == pytest.approx(false_discovery_control(evalues + [1] * 6)[:4])


def build(folder, *proteins):
    return homsearch.build_index(proteins, index=folder, model="fast").folder


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return build(
        tmp_path_factory.mktemp("reference"),
        Protein("sp|P0A6A8|ACP_ECOLI", CARRIER, "Acyl carrier protein OS=Escherichia coli GN=acpP"),
        Protein("u", UBIQUITIN, "Ubiquitin"),
        Protein("c", COLD_SHOCK, "Uncharacterized protein"),
    )


@pytest.fixture(scope="module")
def classified(tmp_path_factory):
    return build(
        tmp_path_factory.mktemp("classified"),
        Protein("d1", CARRIER, "a.28.1.1 ACP-like"),
        Protein("d2", CARRIER[:-3], "a.28.1.1 ACP-like"),
        Protein("d3", UBIQUITIN, "d.15.1.1 Ubiquitin-like"),
    )


@pytest.fixture
def genome(tmp_path):
    record = SeqRecord(Seq(""), "contig", annotations={"molecule_type": "DNA"})
    products = {CARRIER: "hypothetical protein", UBIQUITIN: "my tag", COLD_SHOCK: "", ORPHAN: ""}
    for number, (protein, product) in enumerate(products.items()):
        start = len(record)
        record.seq += "".join(standard_dna_table.back_table[letter] for letter in protein) + "TAA"
        notes = {"locus_tag": f"T_{number}"} | ({"product": product} if product else {})
        record.features.append(SeqFeature(SimpleLocation(start, len(record), 1), "CDS", qualifiers=notes))
    SeqIO.write(record, tmp_path / "genome.gbk", "genbank")
    return tmp_path / "genome.gbk"


def test_a_genome_comes_back_annotated(genome, reference, tmp_path, caplog):
    caplog.set_level(logging.INFO, "homsearch")
    output = tmp_path / "annotated.gbk"
    words = ["annotate", genome, "--database", reference, "-o", output, "--table", "-", "--qvalue", 1e-6]
    done = CliRunner().invoke(app, list(map(str, words)))
    assert [line.split("\t")[:5] for line in done.stdout.splitlines()] == [
        ["query", "product", "gene", "level", "target"],
        ["T_0", "acyl carrier protein", "acpP", "ortholog", "sp|P0A6A8|ACP_ECOLI"],
        ["T_1", "my tag", "NA", "ortholog", "u"],
        ["T_2", "hypothetical protein", "NA", "none", "c"],
        ["T_3", "hypothetical protein", "NA", "none", "NA"],
    ]
    assert "1 named (1 ortholog, 0 family, 0 superfamily), 1 keep their name, 2 stay" in caplog.text
    before, after = (SeqIO.read(path, "genbank").features for path in (genome, output))
    assert after[1:] == before[1:]
    notes = after[0].qualifiers
    assert notes["product"] == ["acyl carrier protein"] and notes["gene"] == ["acpP"]
    assert "P0A6A8" in notes["note"][0]


def test_existing_names(genome, reference):
    row = homsearch.annotate(genome, database=reference, rename=True)[1]
    assert (row.product, row.original) == ("ubiquitin", "my tag")
    row = homsearch.annotate(genome, database=reference, only_hypothetical=True)[1]
    assert (row.product, row.target) == ("my tag", None)


def test_only_open_proteins_get_the_deep_search_and_a_run_resumes(genome, reference, monkeypatch, caplog):
    asked = []
    rankings = Searcher.rankings
    monkeypatch.setattr(
        Searcher,
        "rankings",
        lambda self, queries, options: (
            asked.append([q.sequence for q in queries]) or rankings(self, queries, options)
        ),
    )

    def interrupt(done, total):
        raise KeyboardInterrupt

    whole = homsearch.annotate(genome, database=reference)
    with pytest.raises(KeyboardInterrupt):
        homsearch.annotate(
            genome,
            database=reference,
            progress=lambda stage: interrupt if stage == "searching" else lambda *_: None,
        )
    with caplog.at_level(logging.INFO, "homsearch"):
        assert homsearch.annotate(genome, database=reference) == whole
    assert asked == [[COLD_SHOCK, ORPHAN], [COLD_SHOCK, ORPHAN], [ORPHAN]] and "resuming" in caplog.text


def test_outputs_that_would_lose_something_are_refused(genome, reference, tmp_path):
    for source, output, cause in [
        (genome, genome, "also an input"),
        (genome, tmp_path / "a.gff", "name the output .gbk"),
        (Protein("a", CARRIER), tmp_path / "a.gbk", "one genome"),
    ]:
        with pytest.raises(OutputError, match=cause):
            homsearch.annotate(source, database=reference, output=output)
    with pytest.raises(OutputError, match="same file"):
        homsearch.annotate(genome, database=reference, output=tmp_path / "a.gbk", table=tmp_path / "a.gbk")
    with pytest.raises(InputError, match="no database"):
        homsearch.annotate(genome, database=[])


def test_an_empty_chunk_gives_an_empty_result(reference, tmp_path):
    assert homsearch.annotate(io.StringIO(""), database=reference, output=tmp_path / "a.csv") == []
    assert (tmp_path / "a.csv").read_text().startswith("query,product,")


def test_domains_do_not_overlap(classified, reference, tmp_path):
    fusion = Protein("fusion;1", UBIQUITIN + CARRIER + UBIQUITIN)
    calls = homsearch.domains(fusion, database=classified, output=tmp_path / "d.gff")
    assert [(call.name, call.group) for call in calls] == [
        ("Ubiquitin-like", "d.15.1"), ("ACP-like", "a.28.1"), ("Ubiquitin-like", "d.15.1"),
    ]  # fmt: skip
    assert [(call.start, call.end) for call in calls] == [(1, 76), (77, 154), (155, 230)]
    line = (tmp_path / "d.gff").read_text().splitlines()[-2].split("\t")
    assert line[0] == "fusion%3B1" and line[3:5] == ["77", "154"] and "Name=ACP-like" in line[8]

    expected = "Ubiquitin-like(1-76)~ACP-like(77-154)~Ubiquitin-like(155-230)"
    homsearch.domains(fusion, database=classified, output=tmp_path / "d.tsv", format="architecture")
    assert (tmp_path / "d.tsv").read_text() == f"query\tdomains\nfusion;1\t{expected}\n"
    assert homsearch.annotate(fusion, database=[reference, classified])[0].domains == expected
