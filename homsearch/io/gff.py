"""A genome as GFF3."""

import re
from collections import ChainMap, Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import unquote

from homsearch.io.genes import REPLACED, Gene, Qualifiers, translate
from homsearch.runtime.errors import InputError

_KEYS = {"note": "Note"}  # Where GFF3's name differs from GenBank's.
_PRODIGAL_CODE = re.compile(r"# Model Data:.*transl_table=(\d+)")


def escaped(text: str, reserved: str = r"[;=&,%\x00-\x1f\x7f]") -> str:
    """An attribute's value. `reserved` matches the ASCII characters to write as codes."""
    return re.sub(reserved, lambda found: f"%{ord(found[0]):02X}", text)


@dataclass(frozen=True)
class _Feature:
    line: int
    contig: str
    type: str
    start: int
    end: int
    is_reverse: bool
    phase: int
    notes: dict[str, str]


def _feature(number: int, line: str, name: str) -> _Feature:
    try:
        contig, _, kind, start, end, _, strand, phase, attributes = line.rstrip().split("\t")
        if re.match(r'\w+ "', attributes):
            raise InputError(f"{name} is GTF; convert it to GFF3 (with gffread, say)")
        pairs = (pair.strip().partition("=") for pair in attributes.split(";"))
        notes = {key: unquote(value) for key, _, value in pairs}
        skipped = int(phase.replace(".", "0"))
        return _Feature(number, unquote(contig), kind, int(start), int(end), strand == "-", skipped, notes)
    except InputError:
        raise
    except ValueError:
        raise InputError(f"line {number + 1} of {name} is not GFF3's nine columns, parted by tabs") from None


def _contigs(lines: Iterable[str]) -> dict[str, str]:
    records = (record.partition("\n") for record in ("\n" + "".join(lines)).split("\n>")[1:])
    return {[*header.split(), ""][0]: "".join(bases.split()) for header, _, bases in records}


class Gff:
    """A gene's place is the lines of its coding segments. `fasta` is the DNA, if the file lacks it."""

    format = "GFF3"

    def __init__(self, lines: list[str], name: str, genetic_code: int, fasta: Iterable[str] = ()) -> None:
        self._lines = lines
        self._name = name
        end = next((k for k, line in enumerate(lines) if line.startswith(">")), len(lines))
        self._contigs = _contigs(lines[end:]) | _contigs(fasta)
        stated = next(filter(None, map(_PRODIGAL_CODE.match, lines[:end])), None)
        self._genetic_code = stated[1] if stated else genetic_code
        features = [
            _feature(k, line, name) for k, line in enumerate(lines[:end]) if line.strip() and line[0] != "#"
        ]
        self._by_id = {feature.notes["ID"]: feature for feature in features if "ID" in feature.notes}
        genes = (self._gene(segments) for segments in self._coding_sequences(features))
        self.genes = [gene for gene in genes if gene]

    def _parent(self, feature: _Feature) -> _Feature | None:
        return self._by_id.get(feature.notes.get("Parent", "").partition(",")[0])

    def _coding_sequences(self, features: list[_Feature]) -> Iterable[list[_Feature]]:
        """Segments belong together if they share an ID or, failing that, a transcript."""
        segments = [feature for feature in features if feature.type == "CDS"]
        uses = Counter((segment.contig, segment.notes.get("ID")) for segment in segments)
        groups: dict[tuple[str, object], list[_Feature]] = {}
        for segment in segments:
            own = segment.notes.get("ID")
            parent = self._parent(segment)
            is_exon = parent and parent.type in ("mRNA", "transcript") and uses[segment.contig, own] == 1
            owners = segment.notes.get("Parent", "").split(",") if is_exon or not own else [own]
            for owner in owners:
                groups.setdefault((segment.contig, owner or segment.line), []).append(segment)
        return groups.values()

    def _bases(self, segment: _Feature) -> str:
        from Bio.Seq import reverse_complement

        if (contig := self._contigs.get(segment.contig)) is None:
            raise InputError(
                f"{self._name} lacks the sequence of {segment.contig}; give its FASTA with --sequence"
            )
        if not 1 <= segment.start <= min(segment.end, len(contig)):
            raise InputError(f"line {segment.line + 1} of {self._name} lies outside {segment.contig}")
        # On a circular genome, a gene across the origin ends past the last base.
        bases = contig[segment.start - 1 : segment.end] + contig[: max(0, segment.end - len(contig))]
        return reverse_complement(bases) if segment.is_reverse else bases

    def _gene(self, segments: list[_Feature]) -> Gene | None:
        segments = sorted(segments, key=lambda segment: segment.start, reverse=segments[0].is_reverse)
        first = segments[0]
        parent = self._parent(first)
        family = [feature for feature in (first, parent, parent and self._parent(parent)) if feature]
        notes = ChainMap(*(feature.notes for feature in family))
        if notes.get("pseudo", "false").lower() != "false" or "pseudogene" in notes:
            return None
        bases = "".join(map(self._bases, segments))[first.phase :]
        has_start = not first.phase and notes.get("partial", "00") in ("00", "false")
        residues = translate(bases, notes.get("transl_table", self._genetic_code), has_start=has_start)
        label = first.notes.get("Parent") if len(segments) > 1 else None
        return Gene(
            notes.get("locus_tag") or label or notes.get("ID") or f"{first.contig}_{first.start}",
            residues,
            notes.get("product", ""),
            notes.get("gene", ""),
            tuple(segment.line for segment in segments),
            has_stops="*" in residues and "transl_except" not in notes,
        )

    def rewritten(self, changes: Mapping[tuple[int, ...], Qualifiers]) -> Iterator[str]:
        by_line = {line: new for place, new in changes.items() for line in place}
        for number, line in enumerate(self._lines):
            yield _with_attributes(line, by_line[number]) if number in by_line else line


def _with_attributes(line: str, new: Qualifiers) -> str:
    columns, _, text = line.rstrip().rpartition("\t")
    pairs = [pair for pair in text.split(";") if pair.strip() not in ("", ".")]
    for qualifier, value in new.items():
        key = _KEYS.get(qualifier, qualifier)
        at = next((k for k, pair in enumerate(pairs) if pair.strip().startswith(f"{key}=")), len(pairs))
        old = [] if key in REPLACED or at == len(pairs) else pairs[at].partition("=")[2].split(",")
        values = ",".join(filter(None, dict.fromkeys([*old, escaped(value)])))
        pairs[at : at + 1] = [f"{key}={values}"] if values else []
    return f"{columns}\t{';'.join(pairs)}\n"
