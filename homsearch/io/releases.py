"""The public databases' own files, turned into proteins whose headers carry their names."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from homsearch.io.formats import read_records
from homsearch.io.records import Record
from homsearch.io.text import open_text
from homsearch.runtime.errors import InputError


def _rows(path: Path, pattern: str, kind: str) -> dict[str, str]:
    """The two groups of each line that matches."""
    with open_text(path) as file:
        rows = {found[1]: found[2].strip() for line in file if (found := re.match(pattern, line))}
    if not rows:
        raise InputError(f"{path} is not {kind}; fetch it again")
    return rows


def _matching(path: Path, pattern: str, kind: str) -> Iterator[tuple[re.Match[str], str]]:
    for header, text in read_records(path):
        if not (found := re.match(pattern, header)):
            raise InputError(f"{path} is not {kind}: it has the header {header[:60]!r}")
        yield found, text


def pdb_chains(files: Mapping[str, Path]) -> Iterator[Record]:
    """Protein chains only, and the first of an entry's identical ones."""
    entry = ""
    seen: set[str] = set()
    header = r"((\w+)_\S+) mol:(\w+) length:\d+ *(.*)"
    for found, text in _matching(files["sequences"], header, "the PDB's pdb_seqres.txt"):
        if found[2] != entry:
            entry = found[2]
            seen.clear()
        if found[3] == "protein" and text not in seen:
            seen.add(text)
            yield f"{found[1]} {found[4]}", text


def scope_domains(files: Mapping[str, Path]) -> Iterator[Record]:
    """Each with its class code and its superfamily's name."""
    names = _rows(files["names"], r"\d+\tsf\t(\S+)\t-\t(.*)", "SCOPe's dir.des file")
    header = r"(\S+) (([a-z]\.\d+\.\d+)\.\d+)"
    for found, text in _matching(files["sequences"], header, "an ASTRAL file"):
        yield f"{found[1]} {found[2]} {names.get(found[3], '')}", text


def cath_domains(files: Mapping[str, Path]) -> Iterator[Record]:
    """Each with its superfamily's code and, if that has one, its name."""
    names = _rows(files["names"], r"([\d.]+)\s+\S+\s+:(.*)", "CATH's list of names")
    classes = _rows(files["classes"], r"(\w{7})((?:\s+\d+){4})", "CATH's list of domains")
    for found, text in _matching(files["sequences"], r"cath\|[^|]+\|(\w+)", "a FASTA file of CATH's"):
        if found[1] not in classes:
            raise InputError(
                f"{files['classes']} lacks the domain {found[1]}; take all files from one release"
            )
        code = ".".join(classes[found[1]].split())
        yield f"{found[1]} {code} {names.get(code, '')}", text


def published_md5(path: Path) -> dict[str, str]:
    """By file name, from UniProt's RELEASE.metalink or from md5sum's output."""
    with open_text(path) as file:
        text = file.read()
    metalink = re.findall(
        r'<file name="([^"]+)">(?:(?!</file>).)*?<hash type="md5">(\w{32})', text, re.DOTALL
    )
    listed = re.findall(r"^(\w{32}) [ *](?:\S*/)?(\S+)$", text, re.MULTILINE)
    return dict(metalink) | {name: checksum for checksum, name in listed}
