"""A genome as GenBank or EMBL, which share one feature table."""

import re
import textwrap
from collections.abc import Iterator, Mapping
from itertools import pairwise

from homsearch.io.genes import REPLACED, Gene, Qualifiers, translate
from homsearch.io.text import parsing
from homsearch.runtime.errors import InputError

_INDENT = 21
_WIDTH = 79
_ENTRY = re.compile(r"(?:LOCUS|ID) +([^\s;]+)")


def _qualifier_lines(key: str, value: str, margin: str) -> list[str]:
    text = '/{}="{}"'.format(key, value.replace('"', "'"))
    pieces = textwrap.wrap(text, _WIDTH - _INDENT, break_on_hyphens=False, break_long_words=False)
    return [f"{margin}{piece}\n" for piece in pieces]


class FeatureTable:
    """A gene's place is its feature's first line, and the line after its last."""

    def __init__(self, lines: list[str], name: str, kind: str, genetic_code: int) -> None:
        self.format = kind
        self._lines = lines
        self._genetic_code = genetic_code
        self._margin = ("FT" if kind == "EMBL" else "").ljust(_INDENT)
        starts = [
            k for k, line in enumerate(lines) if line.startswith("ID   " if kind == "EMBL" else "LOCUS ")
        ]
        self.genes: list[Gene] = []
        for start, end in pairwise([*starts, len(lines)]):
            if not any(line.startswith("//") for line in lines[start:end]):
                raise InputError(
                    f"{name} does not end with a '//' line, so it may be cut short; fetch it again"
                )
            with parsing(name, kind):
                self.genes += self._genes_of(start, end)

    def _genes_of(self, start: int, end: int) -> Iterator[Gene]:
        lines = self._lines
        origin = next(k for k in range(start, end) if lines[k].startswith(("ORIGIN", "SQ   ", "//")))
        last = next(k for k in range(origin, end) if lines[k].startswith("//"))
        bases = re.sub(r"[\s\d]+", "", "".join(lines[origin + 1 : last]))
        contig = found[1] if (found := _ENTRY.match(lines[start])) else "unnamed"
        keys = [
            k for k in range(start, origin + 1) if lines[k].strip() and not lines[k].startswith(self._margin)
        ]
        coding = [(a, b) for a, b in pairwise(keys) if lines[a].startswith(self._margin[:5] + "CDS ")]
        for number, place in enumerate(coding, 1):
            location, notes = self._feature(*place)
            if "pseudo" in notes or "pseudogene" in notes:
                continue
            given = notes.get("translation", "")
            residues = given or self._translated(location, notes, bases, "circular" in lines[start])
            yield Gene(
                notes.get("locus_tag") or notes.get("protein_id") or f"{contig}_{number}",
                residues,
                notes.get("product", ""),
                notes.get("gene", ""),
                place,
                has_stops=not given and "*" in residues,
            )

    def _feature(self, start: int, end: int) -> tuple[str, dict[str, str]]:
        """Its location, and the first value of each qualifier."""
        from Bio.GenBank.Scanner import GenBankScanner

        texts = [line[_INDENT:].strip() for line in self._lines[start:end]]
        _, location, qualifiers = GenBankScanner().parse_feature("CDS", texts)
        return location, {
            key: " ".join((value or "").strip('"').split()) for key, value in reversed(qualifiers)
        }

    def _translated(self, location: str, notes: Mapping[str, str], bases: str, circular: bool) -> str:
        from Bio.SeqFeature import ExactPosition, Location

        span = Location.fromstring(location, len(bases), circular)
        if not bases or any(part.ref for part in span.parts):  # The DNA is in another record.
            return ""
        first = span.parts[0]
        skipped = int(notes.get("codon_start", 1)) - 1
        has_start = not skipped and isinstance(
            first.end if first.strand == -1 else first.start, ExactPosition
        )
        code = notes.get("transl_table", self._genetic_code)
        return translate(span.extract(bases)[skipped:], code, has_start=has_start)

    def _pieces(self, start: int, end: int) -> list[tuple[str, list[str]]]:
        """A feature's lines, grouped by qualifier. The location comes first, with no key."""
        pieces: list[tuple[str, list[str]]] = [("", [])]
        quotes = 0
        for line in self._lines[start:end]:
            if quotes % 2 == 0 and (key := re.match(r"\s*/(\w+)", line[_INDENT:])):
                pieces.append((key[1], []))
            pieces[-1][1].append(line)
            quotes += line.count('"')
        return pieces

    def rewritten(self, changes: Mapping[tuple[int, ...], Qualifiers]) -> Iterator[str]:
        done = 0
        for (start, end), new in sorted(changes.items()):
            yield from self._lines[done:start]
            pieces = [
                (key, lines)
                for key, lines in self._pieces(start, end)
                if key not in new or key not in REPLACED
            ]
            added = [(key, _qualifier_lines(key, value, self._margin)) for key, value in new.items() if value]
            before = next((k for k, (key, _) in enumerate(pieces) if key == "translation"), len(pieces))
            pieces[before:before] = [piece for piece in added if piece not in pieces]
            yield from (line for _, lines in pieces for line in lines)
            done = end
        yield from self._lines[done:]
