"""The databases that `homsearch databases get` knows, and what is installed of them."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from homsearch.io.records import Record
from homsearch.io.releases import cath_domains, pdb_chains, scope_domains
from homsearch.runtime.places import database_folder

RECORD = "database.json"
_UNIPROT = "https://ftp.uniprot.org/pub/databases/uniprot/"


@dataclass(frozen=True)
class Offer:
    """`files` are below `address`, by role. The roles `release` and `checksums` may be missing with --from.

    `release` is a role, and a pattern whose group is the release in the start of that role's file.
    """

    title: str
    licence: str
    address: str
    files: dict[str, str]
    release: tuple[str, str] | None = None
    convert: Callable[[Mapping[str, Path]], Iterator[Record]] | None = None
    is_library: bool = False


CATALOG = {
    "swissprot": Offer(
        "UniProt's reviewed proteins",
        "CC BY 4.0",
        _UNIPROT + "current_release/knowledgebase/complete/",
        {"release": "reldate.txt", "checksums": "RELEASE.metalink", "sequences": "uniprot_sprot.fasta.gz"},
        ("release", r"Release (\d{4}_\d+)"),
    ),
    "uniref50": Offer(
        "UniProt's proteins, clustered at 50% identity",
        "CC BY 4.0",
        _UNIPROT + "uniref/uniref50/",
        {"checksums": "RELEASE.metalink", "sequences": "uniref50.fasta.gz"},
        ("checksums", r"<version>([^<]+)"),
    ),
    "pfam": Offer(
        "Pfam's families, as a library",
        "CC0",
        "https://ftp.ebi.ac.uk/pub/databases/Pfam/current_release/",
        {"release": "Pfam.version.gz", "checksums": "md5_checksums", "sequences": "Pfam-A.seed.gz"},
        ("release", r"Pfam release\s*: (\S+)"),
        is_library=True,
    ),
    "pdb": Offer(
        "The protein chains of the PDB",
        "CC0",
        "https://files.wwpdb.org/pub/pdb/derived_data/",
        {"sequences": "pdb_seqres.txt.gz"},
        convert=pdb_chains,
    ),
    "scope": Offer(
        "SCOPe's domains at 40% identity",
        "see scop.berkeley.edu",
        "https://scop.berkeley.edu/downloads/",
        {
            "names": "parse/dir.des.scope.2.08-stable.txt",
            "sequences": "scopeseq-2.08/astral-scopedom-seqres-gd-sel-gs-bib-40-2.08.fa",
        },
        ("names", r"SCOPe release (\S+)"),
        scope_domains,
    ),
    "cath": Offer(
        "CATH's domains at 40% identity",
        "CC BY 4.0",
        "https://download.cathdb.info/cath/releases/latest-release/",
        {
            "names": "cath-classification-data/cath-names.txt",
            "classes": "cath-classification-data/cath-domain-list.txt",
            "sequences": "non-redundant-data-sets/cath-dataset-nonredundant-S40.fa",
        },
        ("names", r"CATH VERSION:\s*v?(\S+)"),
        cath_domains,
    ),
}


@dataclass(frozen=True)
class DatabaseInfo:
    """`folder` is None unless it is installed. `checksums` has the SHA-256 of each file that it came from."""

    name: str
    title: str
    licence: str
    folder: Path | None = None
    release: str | None = None
    fetched: str | None = None
    entries: int | None = None
    checksums: dict[str, str] = field(default_factory=dict)


def describe(name: str) -> DatabaseInfo:
    offer = CATALOG[name]
    folder = database_folder(name)
    if not (folder / "manifest.json").is_file():
        return DatabaseInfo(name, offer.title, offer.licence)
    with suppress(OSError, ValueError, LookupError, TypeError):
        record = json.loads((folder / RECORD).read_bytes())
        # After an `add`, or a kill in the middle of an update, the record is of another index.
        if record["inputs"] == json.loads((folder / "manifest.json").read_bytes())["inputs"]:
            facts = (record[key] for key in ("release", "fetched", "entries", "checksums"))
            return DatabaseInfo(name, offer.title, offer.licence, folder, *facts)
    return DatabaseInfo(name, offer.title, offer.licence, folder)


def list_databases() -> list[DatabaseInfo]:
    """Every database that has a name, installed or not."""
    return [describe(name) for name in CATALOG]
