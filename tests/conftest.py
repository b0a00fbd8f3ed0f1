import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import homsearch
from homsearch.io.sequences import read_proteins

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests/data"
PROTEOME, QUERIES = ROOT / "examples/proteome.fasta", ROOT / "examples/seq.fa"


def command(*args):
    return [sys.executable, "-P", "-m", "homsearch", *map(str, args)]  # -P: the package that pytest imported.


def run(*args, ok=True, env=None, **options):
    """Run the real command line. A failure must be one line, with no traceback and no output."""
    done = subprocess.run(
        command(*args), capture_output=True, text=True, env=os.environ | (env or {}), **options
    )
    assert (done.returncode == 0) == ok, done.stderr
    assert "Traceback" not in done.stderr
    return done


def fasta(path, proteins):
    path.write_text("".join(f">{p.id} {p.description}\n{p.sequence}\n" for p in proteins), encoding="utf-8")
    return path


def figures(results):
    return [(h.query.id, h.target.id, h.score, h.evalue, h.qvalue, h.cigar) for r in results for h in r.hits]


@pytest.fixture(scope="session")
def proteins():
    return list(read_proteins(PROTEOME))


@pytest.fixture(scope="session")
def named(proteins):
    """The example's proteins and queries by accession."""
    return {p.id.split("|")[1]: p for p in [*proteins, *read_proteins(QUERIES)]}


@pytest.fixture(scope="session")
def index(tmp_path_factory):
    return homsearch.build_index(PROTEOME, index=tmp_path_factory.mktemp("example")).folder


@pytest.fixture(scope="session")
def small(tmp_path_factory, proteins):
    """Thirty proteins under the fast model, for tests of the plumbing."""
    return homsearch.build_index(proteins[:30], index=tmp_path_factory.mktemp("small"), model="fast").folder


@pytest.fixture
def copy(small, tmp_path):
    return shutil.copytree(small, tmp_path / "copy")
