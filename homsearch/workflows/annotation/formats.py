"""Defaults and outputs of `annotate` and `domains`. The command line imports this, so it stays light."""

from collections.abc import Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Literal

from homsearch.report.columns import heading

if TYPE_CHECKING:
    from homsearch.report.destination import Destination

NAME_DATABASE = "swissprot"
DOMAIN_DATABASE = "pfam"
DomainFormat = Literal["table", "gff", "architecture"]
GENOME_SUFFIXES = {
    "GenBank": (".gbk", ".gb", ".gbff", ".gbf", ".genbank"),
    "EMBL": (".embl",),
    "GFF3": (".gff", ".gff3"),
}


def genome_format(destination: Destination) -> str | None:
    """The format that an output's name asks for, if it is no table."""
    return next((kind for kind, suffixes in GENOME_SUFFIXES.items() if destination.suffix in suffixes), None)


def write_records(
    kind: type, records: Sequence[Any], destination: Destination, annotations: Sequence[str]
) -> None:
    """A table with a column for each field of the dataclass `kind`, then for each of `annotations`.

    It has a header even if it is empty.
    """
    from homsearch.report.tables import write_table

    own = [field.name for field in fields(kind) if field.name != "annotations"]
    further = {heading(name, own): name for name in annotations}
    rows = [
        {name: getattr(record, name) for name in own}
        | {shown: record.annotations.get(name) for shown, name in further.items()}
        for record in records
    ]
    if rows or destination.suffix in (".json", ".jsonl"):
        write_table(rows, destination)
    else:
        write_table([{name: name for name in (*own, *further)}], destination, header=False)
