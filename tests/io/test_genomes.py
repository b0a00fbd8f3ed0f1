import io

import pytest
from Bio import SeqIO
from Bio.Seq import Seq, reverse_complement
from Bio.SeqFeature import SeqFeature, SimpleLocation
from Bio.SeqRecord import SeqRecord

from homsearch import InputError, Protein
from homsearch.io.genomes import read_genes
from homsearch.io.headers import parse_header
from homsearch.io.products import tidied

# MKW from a GTG start; MWF by table 4, on the other strand; and MAG in two exons.
DNA = "GTGAAATGGTAA" + reverse_complement("ATGTGATTTTAA") + "ATGG" + "GTAAG" + "CTGGTTAA"
ROWS = [
    "c\tx\tgene\t1\t12\t.\t+\t.\tID=g1;locus_tag=T_1",
    "c\tx\tCDS\t1\t12\t.\t+\t0\tID=c1;Parent=g1;transl_table=11;product=hypothetical protein;Note=old",
    "c\tx\tCDS\t13\t24\t.\t-\t0\tID=c2;locus_tag=T_2;transl_table=4;product=2%2C3-thing",
    "c\tx\tmRNA\t25\t41\t.\t+\t.\tID=T_3",
    "c\tx\tCDS\t34\t41\t.\t+\t2\tID=e2;Parent=T_3",
    "c\tx\tCDS\t25\t28\t.\t+\t0\tID=e1;Parent=T_3",
    "c\tx\tCDS\t1\t11\t.\t+\t0\tID=broken;pseudo=true",
]
FEATURES = "##gff-version 3\n" + "\n".join(ROWS) + "\n"
GFF = f"{FEATURES}##FASTA\n>c a contig\n{DNA[:20]}\n{DNA[20:]}\n"


def flat(kind):
    first = {"locus_tag": "T_1", "transl_table": 11, "product": "hypothetical protein", "note": "old"}
    features = [
        (SimpleLocation(0, 12, 1), "gene", {"locus_tag": "T_1"}),
        (SimpleLocation(0, 12, 1), "CDS", first),
        (SimpleLocation(12, 24, -1), "CDS", {"locus_tag": "T_2", "transl_table": 4, "product": "2,3-thing"}),
        (SimpleLocation(24, 28, 1) + SimpleLocation(33, 41, 1), "CDS", {"locus_tag": "T_3"}),
        (SimpleLocation(0, 11, 1), "CDS", {"pseudo": None}),
    ]
    record = SeqRecord(Seq(DNA), "c", annotations={"molecule_type": "DNA"})
    record.features = [SeqFeature(span, kind, qualifiers=notes) for span, kind, notes in features]
    return record.format(kind)


@pytest.mark.parametrize("text", [GFF, flat("genbank"), flat("embl")], ids=["gff", "genbank", "embl"])
@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_genes_are_translated_with_their_own_table(text, saved):
    genes, genome = read_genes(io.BytesIO(saved(text)))
    assert [(gene.id, gene.sequence, gene.product) for gene in genes] == [
        ("T_1", "MKW", "hypothetical protein"), ("T_2", "MWF", "2,3-thing"), ("T_3", "MAG", ""),
    ]  # fmt: skip
    assert "".join(genome.rewritten({})) == text


@pytest.mark.parametrize("kind", ["genbank", "embl"])
def test_a_feature_table_changes_only_in_its_names(kind):
    text = flat(kind) * 2
    genes, genome = read_genes(io.StringIO(text))
    name = 'a "long" name/' + "of many words " * 8 + "end"
    written = "".join(genome.rewritten({genes[3].place: {"product": name, "note": "new"}}))
    before, after = (list(SeqIO.parse(io.StringIO(one), kind)) for one in (text, written))
    before[1].features[1].qualifiers |= {"product": [name.replace('"', "'")], "note": ["old", "new"]}
    assert [record.features for record in after] == [record.features for record in before]
    assert genes[3].id == "T_1#2" and after[1].seq == DNA


def test_gff_changes_only_in_its_names():
    genes, genome = read_genes(io.StringIO(GFF))
    new = {"product": "a;b=c,d", "note": "new"}
    written = "".join(genome.rewritten({genes[0].place: new, genes[2].place: {"product": "x"}}))
    expected = GFF.replace("hypothetical protein;Note=old", "a%3Bb%3Dc%2Cd;Note=old,new")
    assert written == expected.replace("Parent=T_3", "Parent=T_3;product=x")


def test_gff_takes_its_dna_from_another_file():
    with pytest.raises(InputError, match="--sequence"):
        read_genes(io.StringIO(FEATURES))
    genes, _ = read_genes(io.StringIO(FEATURES), sequence=io.StringIO(f">c\n{DNA.lower()}\n"))
    assert genes == read_genes(io.StringIO(GFF))[0]


def test_a_wrong_genetic_code_is_noticed():
    text = GFF.replace("transl_table=4;", "")
    with pytest.raises(InputError, match="--genetic-code"):
        read_genes(io.StringIO(text))
    assert read_genes(io.StringIO(text), genetic_code=4)[0][1].sequence == "MWF"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (flat("genbank")[:-3], "cut short"),
        (flat("genbank").replace("CDS ", "gap "), "no coding sequences"),
        (GFF.replace("\t13\t", " 13 "), "line 4"),
        (GFF.replace("\t13\t24", "\t130\t240"), "outside"),
        (GFF.replace("table=4", "table=99"), "no genetic code 99"),
        (f">c\n{DNA}\n", "nucleotides"),
    ],
)
def test_a_bad_genome_is_explained(text, cause):
    with pytest.raises(InputError, match=cause):
        read_genes(io.StringIO(text))


@pytest.mark.parametrize(
    ("header", "name", "gene", "accession"),
    [
        ("sp|P06612|TOP1_ECOLI Swivelase 1 OS=E. coli GN=topA PE=1", "Swivelase 1", "topA", "P06612"),
        ("UniRef50_Q1 Titin n=3 Tax=Mus TaxID=1", "Titin", "", "Q1"),
        ("WP_1.1 HNH endonuclease [Escherichia coli]", "HNH endonuclease", "", "WP_1.1"),
        ("lcl|x [gene=thrL] [protein=leader peptide]", "leader peptide", "thrL", "lcl|x"),
        ("c_1 # 205 # 945 # -1 # ID=1_1;partial=00", "", "", "c_1"),
        ("d1dlwa_ a.1.1.1 (A:) Hemoglobin {Ciliate [TaxId: 5885]}", "Hemoglobin", "", "d1dlwa_"),
        ("SH2 SH2 domain AC=PF00017 CL=CL0541", "SH2 domain", "", "PF00017"),
    ],
)  # fmt: skip
def test_headers(header, name, gene, accession):
    identifier, description = header.split(" ", 1)
    parsed = parse_header(Protein(identifier, "M", description))
    assert (parsed.name, parsed.gene, parsed.accession) == (name, gene, accession)


@pytest.mark.parametrize(
    "name",
    [
        "", "hypothetical protein", "Putative uncharacterized protein (Fragment)", "ORF 57", "GM21557",
        "Uncharacterized protein HI_1339/HI_1462.1", "Uncharacterized protein, isoform B", "Protein YciF",
        "conserved protein of unknown function", "BnaCnng49510D protein", "Uncharacterized protein B354L",
        "Unplaced genomic scaffold supercont2.5, whole genome shotgun sequence", "unnamed protein product",
    ],
)  # fmt: skip
def test_names_that_say_nothing(name):
    assert tidied(name) == ""


@pytest.mark.parametrize(
    ("name", "copy"),
    [
        ("Uncharacterized oxidoreductase YdgJ", "putative oxidoreductase YdgJ"),
        ("Genome polyprotein (Fragment)", "genome polyprotein"),
        ("UPF0434 protein ASD64_17960", "UPF0434 protein"),
        ("Cytochrome P450 2C9", "cytochrome P450 2C9"),
        ("RecA", "RecA"),
        ("YuiA family protein", "YuiA family protein"),
        ("Putative GPI-anchored protein YHR214W", "putative GPI-anchored protein"),
        ("Holliday junction resolvase", "Holliday junction resolvase"),
    ],
)
def test_names_fit_to_copy(name, copy):
    assert tidied(name) == copy
