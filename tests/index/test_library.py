import gzip
import logging

import numpy as np
import pytest
from typer.testing import CliRunner

import homsearch
from homsearch import InputError, Protein
from homsearch.cli import app
from homsearch.index.library import condensed
from homsearch.io.families import read_targets
from homsearch.io.sequences import AMINO_ACIDS

ACP = "MSTIEERVKKIIGEQLGVKQEEVTNNASFVEDLGADSLDTVELVMALEEEFDTEIPDEEAEKITTVQAAIDYINGHQA"
UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"
COLD_SHOCK = "MSGKMTGIVKWFNADKGFGFITPDDGSKDVFVHFSAIQNDGYKSLDEGQKVSFTIESGAKGPAAGNVTSL"


def rows_around(sequence):
    """Each row has other letters in another quarter of the columns, so the consensus is `sequence`."""
    changed = str.maketrans(AMINO_ACIDS, AMINO_ACIDS[1:] + "A")
    return [
        "".join(letter.translate(changed) if i % 4 == k else letter for i, letter in enumerate(sequence))
        for k in range(4)
    ]


def stockholm(rows, **notes):
    lines = [f"#=GF {tag}   {value}" for tag, value in notes.items()]
    lines += [f"row{k} {row}" for k, row in enumerate(rows)]
    return "\n".join(["# STOCKHOLM 1.0", *lines, "//\n"])


def aligned_fasta(rows):
    return "".join(f">row{k}\n{row}\n" for k, row in enumerate(rows))


def targets(index):
    return [index.database.protein(number) for number in range(len(index.database))]


@pytest.fixture
def seeds(tmp_path):
    text = stockholm(rows_around(ACP), ID="PP-binding", AC="PF00550.28", DE="Carrier site", CL="CL0314")
    text += stockholm(rows_around(UBIQUITIN), ID="ubiquitin", AC="PF00240")
    (path := tmp_path / "seeds.gz").write_bytes(gzip.compress(text.encode()))
    return path


@pytest.fixture
def single(tmp_path):
    (path := tmp_path / "cold.sto").write_text(stockholm(rows_around(COLD_SHOCK)))
    return path


def build(source, folder, **options):
    return homsearch.build_index(source, index=folder, model="fast", **options)


def test_a_query_gets_its_domains_from_a_stockholm_library(seeds, tmp_path, caplog):
    library = build(seeds, tmp_path / "library")
    assert targets(library) == [
        Protein("PP-binding", ACP, "Carrier site AC=PF00550 CL=CL0314"),
        Protein("ubiquitin", UBIQUITIN, "AC=PF00240"),
    ]
    (result,) = homsearch.query(Protein("fusion", UBIQUITIN + ACP), index=library)
    starts = {hit.target.id: hit.qstart for hit in result.hits}
    assert starts == pytest.approx({"ubiquitin": 1, "PP-binding": len(UBIQUITIN) + 1}, abs=5)
    with caplog.at_level(logging.INFO):
        build(seeds, tmp_path / "library")
    assert "up to date" in caplog.text


def test_a_familys_vectors_lie_nearer_to_its_members_than_those_of_its_consensus(seeds, tmp_path):
    family = build(seeds, tmp_path / "library").database.read(0)[1].residues.astype(float)
    singles = build(
        [Protein(str(k), row) for k, row in enumerate([ACP, *rows_around(ACP)])], tmp_path / "rows"
    )
    consensus, *members = (singles.database.read(k)[1].residues.astype(float) for k in range(5))
    for member in members:
        assert np.linalg.norm(family - member) < np.linalg.norm(consensus - member)


@pytest.mark.parametrize(
    ("rows", "consensus", "members"),
    [
        (["MKV--LDEH", "MKV--LDEH", "WRVPPL-EH"], "MKVLDEH", ("WRVppL-EH",)),
        (["MKVLDEH", "MKVLDEH", "WRVppL-EHqq"], "MKVLDEH", ("WRVppL-EHqq",)),
        (["MKVLDEHWYF", "MKV-------", "-------WYF", "---LDE----"], "MKVLDEHWYF", ()),
        (["MKXLB"], "MKXLX", ()),
    ],
    ids=["insertion", "a3m", "fragments", "one row"],
)
def test_an_alignment_is_condensed(rows, consensus, members, tmp_path):
    (path := tmp_path / "family.fa").write_text(aligned_fasta(rows))
    (family,) = map(condensed, read_targets([path], families=True, skipped=[]))
    assert (family.sequence, family.members) == (consensus, members)


def test_one_alignment_gives_its_rows_unless_a_family_is_asked_for(single, seeds, tmp_path):
    assert [p.sequence for p in targets(build(single, tmp_path / "a", vectors=False))] == rows_around(
        COLD_SHOCK
    )
    assert targets(build(single, tmp_path / "b", families=True)) == [Protein("cold", COLD_SHOCK)]
    words = ["build-index", str(seeds), "--each", "--no-vectors", "--index", str(tmp_path / "c")]
    assert CliRunner().invoke(app, words).exit_code == 0
    assert homsearch.info(tmp_path / "c").proteins == 8


def test_a_folder_is_a_library_that_grows_and_merges(seeds, single, tmp_path):
    (folder := tmp_path / "alignments").mkdir()
    (folder / "carrier.afa").write_text(aligned_fasta(rows_around(ACP)))
    (folder / "rna.sto").write_text(stockholm(["ACGU" * 9] * 2))
    (folder / "README").write_text("These are the alignments that we made last year.\n")
    (folder / ".DS_Store").write_bytes(b"\0\1")
    library = build(folder, tmp_path / "library")
    assert [record.id for record in library.manifest.skipped] == ["README", "rna"]
    for _ in range(2):
        library = homsearch.add_to_index(single, index=library.folder)
        assert targets(library) == [Protein("carrier", ACP), Protein("cold", COLD_SHOCK)]
    other = build(seeds, tmp_path / "other")
    merged = homsearch.merge_indexes([library.folder, other.folder], index=tmp_path / "merged")
    assert len(merged.database) == 4 and merged.manifest.is_library
    assert np.array_equal(merged.database.read(0)[1].residues, merged.database.read(2)[1].residues)
    (folder / "carrier.afa").write_text(aligned_fasta(rows_around(UBIQUITIN)))
    with pytest.raises(homsearch.BadIndexError, match=r"carrier\.afa has changed"):
        homsearch.query(Protein("q", ACP), index=library.folder)


def test_what_cannot_be_a_library_is_refused(seeds, tmp_path):
    (folder := tmp_path / "alignments").mkdir()
    with pytest.raises(InputError, match="folder without alignments"):
        build(folder, tmp_path / "a")
    (folder / "genome.fa").write_text(aligned_fasta([ACP, UBIQUITIN]))
    with pytest.raises(InputError, match=r"genome\.fa differ in length.*--each"):
        build(folder, tmp_path / "a")
    with pytest.raises(InputError, match="drop --no-vectors"):
        build(seeds, tmp_path / "a", vectors=False)
    with pytest.raises(InputError, match="a model that aligns"):
        homsearch.build_index(seeds, index=tmp_path / "a", model="idr", families=True)
    assert not (tmp_path / "a").exists()
    plain = build(folder, tmp_path / "a", families=False, vectors=False)
    with pytest.raises(InputError, match="has no vectors"):
        homsearch.add_to_index(seeds, index=plain.folder)
