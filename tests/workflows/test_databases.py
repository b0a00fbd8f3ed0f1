"""Every download here is from a server that the test starts, with small files in the publishers' formats."""

import gzip
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from typer.testing import CliRunner

import homsearch
from homsearch import BadIndexError, DownloadError, Index, InputError, Protein
from homsearch.cli import app
from homsearch.runtime.places import DATABASE_NAMES
from homsearch.workflows.catalog import CATALOG

CARRIER = "MSTIEERVKKIIGEQLGVKQEEVTNNASFVEDLGADSLDTVELVMALEEEFDTEIPDEEAEKITTVQAAIDYINGHQA"
UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"


def packed(text):
    return gzip.compress(text.encode(), mtime=0)


def md5(data):
    return hashlib.md5(data).hexdigest()


def uniprot(file, header, release):
    data = packed(f">{header}\n{CARRIER}\n")
    metalink = (
        f'<metalink><version>{release}</version><files><file name="README"></file><file name="{file}">\n'
        f'<verification><hash type="md5">{md5(data)}</hash></verification></file></files></metalink>'
    )
    reldate = f"UniProt Knowledgebase Release {release} consists of:\n"
    return {file: data, "RELEASE.metalink": metalink.encode(), "reldate.txt": reldate.encode()}


def swissprot(release="2026_01", name="Acyl carrier protein"):
    return uniprot("uniprot_sprot.fasta.gz", f"sp|P0A6A8|ACP_ECOLI {name} OS=E. coli GN=acpP", release)


def family(name, accession, description, sequence):
    notes = f"#=GF ID   {name}\n#=GF AC   {accession}.30\n#=GF DE   {description}\n#=GF CL   CL0314\n"
    return f"# STOCKHOLM 1.0\n{notes}a/1-70 {sequence[:70]}\nb/1-70 {sequence[:69]}A\n//\n"


SEED = packed(
    family("PP-binding", "PF00550", "Phosphopantetheine attachment site", CARRIER)
    + family("ubiquitin", "PF00240", "Ubiquitin family", UBIQUITIN)
)
FILES = {
    "swissprot": swissprot(),
    "uniref50": uniprot(
        "uniref50.fasta.gz", "UniRef50_P0A6A8 Acyl carrier protein n=9 Tax=Bacteria", "2026_01"
    ),
    "pfam": {
        "Pfam-A.seed.gz": SEED,
        "Pfam.version.gz": packed("Pfam release       : 38.0\nPfam-A families    : 2\n"),
        "md5_checksums": f"{md5(SEED)}  Pfam-A.seed.gz\n".encode(),
    },
    "pdb": {
        "pdb_seqres.txt.gz": packed(
            f">100d_A mol:na length:30  DNA (5'-D(*CP*CP*G)-3')\n{'CCG' * 10}\n"
            + "".join(
                f">1t8k_{chain} mol:protein length:78  Acyl carrier protein\n{CARRIER}\n" for chain in "AB"
            )
        )
    },
    "scope": {
        "dir.des.scope.2.08-stable.txt": b"# SCOPe release 2.08 (2021)\n47336\tsf\ta.28.1\t-\tACP-like\n",
        "astral-scopedom-seqres-gd-sel-gs-bib-40-2.08.fa": (
            f">d1t8ka_ a.28.1.1 (A:) ACP {{E. coli [TaxId: 562]}}\n{CARRIER.lower()}\n".encode()
        ),
    },
    "cath": {
        "cath-names.txt": b"# CATH VERSION: v4.4.0\n1.10.1200.10    1t8kA00    :ACP-like\n",
        "cath-domain-list.txt": b"# list\n1t8kA00   1   10  1200   10   1   1   1   1   1   77 1.100\n",
        "cath-dataset-nonredundant-S40.fa": f">cath|4_4_0|1t8kA00/1-77\n{CARRIER}\n".encode(),
    },
}


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.rpartition("/")[2]
        if (data := self.server.files.get(name)) is None:
            return self.send_error(404)
        tag = f'"{md5(data)}"'
        start = int(self.headers["Range"][6:-1]) if self.headers["If-Range"] == tag else 0
        self.server.requests.append((name, start))
        if start == len(data):
            return self.send_error(416)
        self.send_response(206 if start else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", str(len(data) - start))
        self.end_headers()
        self.wfile.write(data[start : start + 10] if name == self.server.breaks_off else data[start:])

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOMSEARCH_DATABASES", str(tmp_path / "databases"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Publisher) as running:
        running.files = swissprot()
        running.requests = []
        running.breaks_off = None
        address = f"http://127.0.0.1:{running.server_port}"
        running.get = lambda name="swissprot": homsearch.get_database(
            name, mirror=address, model=running.model
        )
        running.model = "fast"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def description():
    return Index("swissprot").database.protein(0).description


@pytest.mark.parametrize(
    ("name", "release", "entries", "product"),
    [
        ("swissprot", "2026_01", 1, "acyl carrier protein"),
        ("uniref50", "2026_01", 1, "acyl carrier protein"),
        ("pdb", None, 1, "acyl carrier protein"),
        ("pfam", "38.0", 2, "phosphopantetheine attachment site family protein"),
        ("scope", "2.08", 1, "ACP domain-containing protein"),
        ("cath", "4.4.0", 1, "ACP domain-containing protein"),
    ],
)
def test_each_database_installs_and_names(server, name, release, entries, product):
    server.files = FILES[name]
    found = server.get(name)
    assert (found.release, found.entries) == (release, entries) and found in homsearch.list_databases()
    assert all(hashlib.sha256(FILES[name][file]).hexdigest() == sha for file, sha in found.checksums.items())
    assert [path.name for path in found.folder.parent.iterdir()] == [name]
    assert homsearch.annotate(Protein("mine", CARRIER), database=name)[0].product == product


def test_a_download_resumes_and_the_old_release_stays_meanwhile(server):
    old = server.get()
    server.files = swissprot("2026_02", "Renamed protein")
    server.breaks_off = "uniprot_sprot.fasta.gz"
    with pytest.raises(DownloadError, match="resume"):
        server.get()
    assert old in homsearch.list_databases() and description().startswith("Acyl")
    server.breaks_off = None
    assert server.get().release == "2026_02" and description().startswith("Renamed")
    assert server.requests[-1] == ("uniprot_sprot.fasta.gz", 30)


def test_a_part_of_an_older_release_is_not_continued(server):
    server.breaks_off = "uniprot_sprot.fasta.gz"
    with pytest.raises(DownloadError):
        server.get()
    server.breaks_off = None
    server.files = swissprot("2026_02", "Renamed protein")
    assert server.get().release == "2026_02" and description().startswith("Renamed")


def test_a_damaged_or_missing_file_changes_nothing(server):
    old = server.get()
    server.files = swissprot("2026_02") | {"uniprot_sprot.fasta.gz": packed(f">other\n{UBIQUITIN}\n")}
    with pytest.raises(DownloadError, match="published checksum"):
        server.get()
    server.files = {}
    with pytest.raises(DownloadError, match="404"):
        server.get()
    assert old in homsearch.list_databases() and description().startswith("Acyl")


def test_a_build_that_is_stopped_leaves_the_old_release(server):
    def interrupt(done, total):
        raise KeyboardInterrupt

    old = server.get()
    with open("mine.fa", "w") as file:
        file.write(f">u Ubiquitin\n{UBIQUITIN}\n")
    with pytest.raises(KeyboardInterrupt):
        homsearch.get_database("swissprot", files="mine.fa", progress=lambda stage: interrupt)
    assert old in homsearch.list_databases() and description().startswith("Acyl")
    assert homsearch.get_database("swissprot", files="mine.fa").release is None
    assert description() == "Ubiquitin"


def test_the_same_release_is_not_downloaded_again(server):
    old = server.get()
    server.model = None
    server.requests.clear()
    assert server.get() == old and server.requests == [("reldate.txt", 0)]


def test_from_files(tmp_path):
    for name, data in FILES["cath"].items():
        (tmp_path / name).write_bytes(data)
    with pytest.raises(BadIndexError, match="databases get cath"):
        Index("cath")
    with pytest.raises(InputError, match=r"cath-names\.txt"):
        homsearch.get_database("cath", files="cath-dataset-nonredundant-S40.fa")
    runner = CliRunner()
    done = runner.invoke(app, ["databases", "get", "cath", "--from", *FILES["cath"], "--model", "fast"])
    assert done.exit_code == 0, done.output
    assert "cath\tyes\t4.4.0" in runner.invoke(app, ["databases", "list"]).output
    (tmp_path / "cath-dataset-nonredundant-S40.fa").write_text("changed")
    assert homsearch.domains(Protein("mine", CARRIER), database="cath")[0].group == "1.10.1200.10"


def test_every_name_has_an_offer():
    assert tuple(CATALOG) == DATABASE_NAMES
