import gzip
import io
import os
import random
import sys
import tarfile
import tracemalloc
import zipfile
from compression import zstd

import pytest
from Bio import Align, AlignIO, SeqIO
from Bio.Seq import Seq
from Bio.SeqFeature import SeqFeature, SimpleLocation
from Bio.SeqRecord import SeqRecord
from Bio.SeqUtils import seq3

from homsearch.io import fasta
from homsearch.io.formats import holds_proteins
from homsearch.io.queries import read_queries, read_set
from homsearch.io.sequences import AMINO_ACIDS, Protein, read_proteins
from homsearch.runtime.errors import InputError

A, B, C = ("".join(random.Random(n).choices(AMINO_ACIDS, k=n)) for n in (75, 95, 130))
GAPPED = A[:20] + "--" + A[22:]
FASTA = f">a protéine\n{A}\n"


@pytest.fixture
def save(tmp_path):
    def save(content, name="input"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def zipped(*names):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, FASTA)
    return buffer.getvalue()


def tarred():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.fa"), io.BytesIO())
    return buffer.getvalue()


def atoms(sequence, chain, record="ATOM", first=1):
    return "".join(
        f"{record:6}{k:5}  CA  {seq3(letter).upper()} {chain}{k:4}    "
        f"{k:8.3f}{0:8.3f}{0:8.3f}  1.00 90.00{'C':>12}\n"
        for k, letter in enumerate(sequence, first)
    )


def cif(*chains):
    fields = """group_PDB id type_symbol label_atom_id label_alt_id label_comp_id label_asym_id label_seq_id
        pdbx_PDB_ins_code Cartn_x Cartn_y Cartn_z occupancy B_iso_or_equiv auth_seq_id auth_asym_id"""
    rows = [
        f"ATOM {k} C CA . {seq3(letter).upper()} {chain} {k} ? {k} 0 0 1 90 {k} {chain}\n"
        for chain, sequence in zip("AB", chains, strict=False)
        for k, letter in enumerate(sequence, 1)
    ]
    return "data_x\n#\nloop_\n" + "".join(f"_atom_site.{field}\n" for field in fields.split()) + "".join(rows)


def flat(kind, molecule="DNA"):
    record = SeqRecord(Seq(A if molecule == "protein" else "ATG" * 80), "X1", "X1", "", [])
    record.annotations["molecule_type"] = molecule
    notes = {"locus_tag": ["gene"], "translation": [A]}
    record.features = [SeqFeature(SimpleLocation(0, 30), "CDS", qualifiers=notes)]
    return record.format(kind)


def alignment(layout):
    rows = [
        SeqRecord(Seq(row), name, annotations={"molecule_type": "protein"})
        for name, row in (("a", A), ("b", GAPPED))
    ]
    AlignIO.write(Align.MultipleSeqAlignment(rows), text := io.StringIO(), layout)
    return text.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        FASTA.encode("utf-16"),
        FASTA.encode("cp1252"),
        zstd.compress(FASTA.encode()),
        zipped("folder/", "folder/a.fa", "__MACOSX/._a.fa"),
        gzip.compress(FASTA.encode("utf-16")),
        FASTA + "\0",
        f'">a protéine",,\n{A},,\n,,\n',
        FASTA.replace(A, seq3(A)),
        FASTA.replace(A, " ".join(A.lower()[k : k + 10] for k in range(0, 75, 10))),
        f">P1;a\nprotéine\n{A}*\n",
        f"My sequences\n\nSequence;Description;ID\n;;\n{A};protéine;a\n",
        f",name,description,sequence\n0,a,protéine,{A}\n",
    ],
    ids=lambda content: ascii(content[:12]),
)
def test_one_protein_however_it_is_saved(save, content):
    path = save(content, "input.gz")  # The content decides, not the name.
    assert list(read_proteins(path)) == [Protein("a", A, "protéine")]
    assert holds_proteins(path)


PROTEINS = {
    "pdb": (atoms(A, "A") + atoms("E", "A", "HETATM", 501) + atoms(B, "B"), {"input_A": A, "input_B": B}),
    "seqres": (
        "SEQRES   1 A    4  MSE LYS VAL TRP\nSEQRES   1 B    2   DA  DT\n" + atoms("KV", "A"),
        {"input_A": "MKVW"},
    ),
    "mmcif": (cif(A, B), {"input_A": A, "input_B": B}),
    "mmcif entities": (
        cif("KV") + "_entity_poly.type polypeptide(L)\n_entity_poly.pdbx_strand_id A,C\n"
        f"_entity_poly.pdbx_seq_one_letter_code_can\n;{A[:40]}\n{A[40:]}\n;\n",
        {"input_A": A, "input_C": A},
    ),
    "banner": ("GBX.SEQ   Genetic Sequence Data Bank\n\n" + flat("genbank"), {"gene": A}),
    "long locus": (
        "LOCUS       NODE_7_length_240_cov_1.500000240 bp DNA\n" + flat("genbank").partition("\n")[2],
        {"gene": A},
    ),
    "genpept": (flat("genbank", "protein"), {"X1": A}),
    "protein embl": (flat("embl", "protein"), {"X1": A}),
    "uniprot": (
        f"ID   X_ECOLI     Reviewed;     75 AA.\nAC   X1;\n"
        f"SQ   SEQUENCE   75 AA;  1 MW;  0 CRC64;\n     {A}\n//\n",
        {"X1": A},
    ),
    "one a line": (f"{A}\n{C}\n{B}\n", {"query_1": A, "query_2": C, "query_3": B}),
    "peptides": (
        "MKV\nPEPTIDE\nWWKLMNPQRST\n",
        {"query_1": "MKV", "query_2": "PEPTIDE", "query_3": "WWKLMNPQRST"},
    ),
    "one column": (f"Protein sequence\n{B}\n{A}\n", {"query_1": B, "query_2": A}),
    "no headings": (f"seq1\t{A}\t\nseq2\t{B}\t\n", {"seq1": A, "seq2": B}),
    "wrapped": (f"{C[:60]}\n{C[60:120]}\n{C[120:]}\n", {"query": C}),
    "numbered": (f" 1 {A[:20]} {A[20:40]}\n41 {A[40:60]} {A[60:]}\n", {"query": A}),
    "paragraphs": (f"{A[:60]}\n{A[60:]}\n\n{B[:60]}\n{B[60:]}\n", {"query_1": A, "query_2": B}),
    "chains": (f">c\n{A}:\n{B}\n", {"c_1": A, "c_2": B}),
    "dot as stop": (f">a\n{A}.{B}.\n", {"a": f"{A}X{B}"}),
    "joined": (f">a\n{A}>b\n{B}", {"a": A, "b": B}),
    "padded": (f">a\n{A:-<95}\n>b\n{B}\n", {"a": A, "b": B}),
}


@pytest.mark.parametrize("kind", PROTEINS)
def test_separate_proteins(save, kind):
    content, expected = PROTEINS[kind]
    assert {query.id: query.sequence for query in read_queries(save(content))} == expected
    assert holds_proteins(save(content))


ALIGNMENTS = {
    **{
        layout: alignment(layout)
        for layout in ("clustal", "nexus", "phylip", "phylip-sequential", "stockholm")
    },
    "strict phylip": f"2 75\nabcdefghij{A}\nb         {GAPPED}\n",
    "msf": f"PileUp\n\n   MSF: 75  Type: P  Check: 0  ..\n\n Name: a  Len: 75  Check: 0  Weight: 1\n"
    f" Name: b  Len: 75  Check: 0  Weight: 1\n\n//\n\n"
    f"a  {A[:50]}\nb  {GAPPED[:50]}\n\na  {A[50:]}\nb  {A[50:]}\n\n",
    "dots": f">a\n{A}\n>b\n{GAPPED.replace('-', '.')}\n",
    "annotated": f">ss_pred\n{'H' * 75}\n>a_consensus\n{A}\n>a\n{A}\n>b\n{GAPPED}\n\0",
    "named like annotations": f">aa_1\n{A}\n>b_consensus\n{GAPPED}\n",
}


@pytest.mark.parametrize("kind", ALIGNMENTS)
def test_alignments(save, kind):
    path = save(ALIGNMENTS[kind])
    (found,) = read_queries(path)
    assert [member.sequence for member in found.members] == [A, A[:20] + A[22:]]
    assert found.paths[1][19:21].tolist() == [[19, 19], [22, 20]]
    assert list(read_proteins(path)) == read_queries(path, as_set=False) == found.members
    assert holds_proteins(path)


def test_each_stockholm_alignment_is_a_query(save):
    path = save(alignment("stockholm") * 2)
    assert [[m.id for m in query.members] for query in read_queries(path)] == [["a", "b"], ["a#2", "b"]]
    with pytest.raises(InputError, match="2 alignments"):
        read_set(path)


REFUSED = {
    "line 3 .* is text": f">a\n{A}\nFrom the freezer in room two\n>b\n{B}\n",
    "line 5 .* is text": f">a\n{A}\n>b\n{B}\nUnpublished\n",
    "line 1 .* is not a sequence": f"kinase\n{A}\n",
    "line 1 .* headed 'sequence'": "d1abca_\tkinase\n",
    "one wrapped sequence or 2 proteins": f"{B}\n{A}\n",
    "one wrapped sequence or 3 proteins": f"{C[:58]}\n{C[58:119]}\n{C[119:]}\n",
    "damaged": zstd.compress(FASTA.encode())[:-9],
    "damaged or cut short": gzip.compress(FASTA.encode())[:20] + bytes(60),
    "damaged or locked": zipped("a.fa")[:-30],
    "2 files; unpack": zipped("a.fa", "README"),
    "save it as CSV": zipped("[Content_Types].xml", "xl/workbook.xml"),
    "tar archive": tarred(),
    "not a text file": bytes(range(256)),
    "X1: no sequence": flat("genbank", "protein").partition("ORIGIN")[0] + "CONTIG      join(Y1:1..75)\n//\n",
    "may be cut short": flat("genbank") + flat("genbank")[:300],
    "2 rows of 80 columns": f"2 80\na         {A}\nb         {A}\n",
    "ends too early": "CLUSTAL W (1.83) multiple sequence alignment\n\n",
    "not a valid NEXUS": alignment("nexus").replace("ntax=2", "ntax=3"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_cause(save, cause):
    with pytest.raises(InputError, match=cause):
        read_queries(save(REFUSED[cause]))


@pytest.mark.parametrize(("header", "line_end"), [(">chr\n", "\n"), (">chr\n", ""), ("", "")])
def test_a_genome_is_refused_from_its_start(save, header, line_end):
    read_queries(save(FASTA))  # Imports and tables are not what is measured.
    path = save(header + ("ACGT" * 15 + line_end) * 600_000)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="nucleotides"):
            list(read_proteins(path))
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("block", [6, 7, 50, 333])
def test_records_and_line_numbers_do_not_depend_on_blocks(monkeypatch, block):
    monkeypatch.setattr(fasta, "BLOCK", block)
    monkeypatch.setattr(fasta, "LONGEST", 400)
    text = f">a\n{A}\n>long\n" + f"{B}\n" * 20 + f">b\n{B}\n>c\nSee the notes\n"
    records = fasta.read_fasta(text[:3], io.StringIO(text[3:]), "input")
    assert [next(records), next(records)[0], next(records)] == [("a", A), "long", ("b", B)]
    with pytest.raises(InputError, match="line 27 "):
        next(records)


def test_closed_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    with pytest.raises(InputError, match="standard input: it is closed"):
        read_queries("-")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_path_that_is_not_utf8_gives_a_name_that_is(save):
    assert read_queries(save(atoms(A, "A"), os.fsdecode(b"caf\xe9.pdb"))) == [Protein("caf_A", A)]


@pytest.mark.parametrize(
    "content",
    [
        "",
        f"query\ttarget\tqaln\ttaln\na\tb\t{A}\t{GAPPED}\n",
        f"target\ttaln\nb\t{A}\n",
        f"a\tb\t{A}\n",
        "a\tb\t97.3\t75\t0\t1\t1\t75\t1\t73\t1e-30\t140\n",
        f'{{"query": "a", "taln": "{A}"}}\n',
        f"Query= a\nLength=75\n\n>b\nLength=75\n\nQuery  1      {A}  75\n",
        "a (75 residues)\n  no hits\n",
        f"<!doctype html>\n<pre>\n>a\n{A}\n</pre>\n",
        "P1\nP2\n",
        bytes(range(256)),
    ],
    ids=lambda content: ascii(content[:12]),
)
def test_hits_are_not_taken_for_proteins(save, content):
    assert not holds_proteins(save(content))
    assert not holds_proteins(save(content).with_name("missing"))


def test_python_objects(save):
    import pandas

    path = save(f">a first\n{A}\n>b\n{B}\n")
    expected = [Protein("a", A, "first"), Protein("b", B)]
    with path.open() as text, path.open("rb") as binary:
        for source in (text, binary, iter(expected), SeqIO.parse(path, "fasta"), path.read_text()):
            assert read_queries(source) == expected
        assert not text.closed and not binary.closed
    for source in ({"a": A, "b": Seq(B)}, pandas.Series({"a": A, "none": None, "b": B})):
        assert list(read_proteins(source)) == [Protein("a", A), Protein("b", B)]
    with pytest.raises(InputError, match="should be text, not Series"):
        read_queries(pandas.DataFrame({"sequence": [A]}))


@pytest.mark.parametrize("typed", [A, A.lower(), f"1 {A[:40]} 41 {A[40:]}*", "MKVLAW", GAPPED])
def test_typed_sequences(typed):
    assert read_queries(typed) == [Protein("query", "".join(filter(str.isalpha, typed)).upper())]


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        *((name, "accession") for name in ("P69905", "NP_000549.1", "HBA_HUMAN", "TP53", "1ubq")),
        *((words, "words") for words in ("HEMOGLOBIN", "INSULIN", "the-proteins-that-we-picked-in-march")),
        ("data/queries.fa", "No such file"),
    ],
)
def test_typed_names_are_not_searched_for(typed, cause):
    with pytest.raises(InputError, match=cause):
        read_queries(typed)
