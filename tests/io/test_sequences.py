import bz2
import gzip
import lzma

import pytest
from Bio import SeqIO
from Bio.Seq import Seq
from Bio.SeqFeature import SeqFeature, SimpleLocation
from Bio.SeqRecord import SeqRecord

from homsearch.io.queries import HomologSet, read_queries
from homsearch.io.sequences import MAX_LENGTH, Protein, read_proteins
from homsearch.runtime.errors import InputError

CLEAN = ">sp|P1|A_ECOLI β-lactamase\nMKVLAWFEDH\nRRPQ\n>b\nMSTUOBZJX\n"
EXPECTED = [Protein("sp|P1|A_ECOLI", "MKVLAWFEDHRRPQ", "β-lactamase"), Protein("b", "MSTUOBZJX")]
VARIANTS = {
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN.replace(">b", "\ufeff>b"),
    "lower": CLEAN.replace("RRPQ", "rrpq"),
    "blank": "\n\n" + CLEAN.replace("\n", "\n \n"),
    "numbers": CLEAN.replace("MKVLAWFEDH\n", "  1 MKVLA WFEDH 10\n"),
    "stop": CLEAN.replace("RRPQ", "RRPQ*"),
    "gaps": CLEAN.replace("RRPQ", "R--R.PQ"),
    "comments": "; made today\n" + CLEAN.replace("RRPQ", ";note\nRRPQ"),
    "no final newline": CLEAN.rstrip(),
    "space after mark": CLEAN.replace(">", "> "),
}


def saved(tmp_path, content, name="input"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


@pytest.mark.parametrize("variant", VARIANTS)
def test_files_as_people_save_them(tmp_path, variant):
    path = saved(tmp_path, VARIANTS[variant])
    assert list(read_proteins(path)) == read_queries(path) == EXPECTED


@pytest.mark.parametrize("kind", ["genbank", "embl"])
def test_annotated_genomes_give_their_translations(tmp_path, kind):
    notes = {"protein_id": ["WP_1.1"], "product": ["kinase"], "translation": ["MKVLAW"]}
    record = SeqRecord(Seq("ATG" * 30), id="X1", annotations={"molecule_type": "DNA"})
    record.features = [SeqFeature(SimpleLocation(0, 18), "CDS", qualifiers=notes)]
    SeqIO.write(record, tmp_path / "genome", kind)
    assert list(read_proteins(tmp_path / "genome")) == [Protein("WP_1.1", "MKVLAW", "kinase")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no protein sequence"),
        (">a\n>b\n", "a: no sequence"),
        (">gene\n" + "ATGGCTTAA" * 10, "nucleotides"),
        ("@read\nACGT\n+\nIIII\n", "FASTQ"),
        (gzip.compress(CLEAN.encode())[:-12], "cannot read"),
        ("My proteins\n" + CLEAN, "before its first"),
        (">long\n" + "MKVLW" * MAX_LENGTH, "past the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unusable_files_name_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        list(read_proteins(saved(tmp_path, content)))


def test_bad_records_are_skipped_aloud(tmp_path, caplog):
    skipped = []
    assert list(read_proteins(saved(tmp_path, f">empty\n{CLEAN}>odd\nMK?V\n"), skipped=skipped)) == EXPECTED
    assert [record.id for record in skipped] == ["empty", "odd"]
    assert "skipped 2" in caplog.text and "odd" in caplog.text


def test_bare_and_typed_sequences(tmp_path):
    assert read_queries(saved(tmp_path, "MKVLAW\n")) == read_queries("MKVLAW") == [Protein("query", "MKVLAW")]
    with pytest.raises(InputError, match="cannot read"):
        read_queries("proteins")


def test_repeated_query_names_stay_apart(tmp_path):
    assert [q.id for q in read_queries(saved(tmp_path, ">a\nMKV\n>a\nMKW\n"))] == ["a", "a#2"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("aligned.fa", ">q\nMK-VLW\n>h\n-KEVIW\n"),
        ("hits.a3m", "#note\n>ss_pred\nCCHHC\n>q\nMKVLW\n>h\n-KeVIW\n"),
        ("family.sto", "# STOCKHOLM 1.0\nq MK.\nh -Ke\n\nq VLW\nh VIW\n#=GC RF xx.xxx\n//\n"),
    ],
)
def test_alignments_are_one_query(tmp_path, name, content):
    (found,) = read_queries(saved(tmp_path, content, name))
    assert [member.sequence for member in found.members] == ["MKVLW", "KEVIW"]
    assert found.paths[1].tolist() == [[1, 0], [2, 2], [3, 3], [4, 4]]


def test_unaligned_homologs_are_a_set_on_request(tmp_path):
    assert read_queries(saved(tmp_path, CLEAN), as_set=True) == [HomologSet(EXPECTED)]
