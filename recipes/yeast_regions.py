"""Write the `idr` model's training files: yeast_regions.py DATA OUTPUT (see docs/disorder.md)."""

import random
import sys
import tomllib
from collections import defaultdict
from pathlib import Path

import homsearch
from homsearch.io.labels import parse_label
from homsearch.io.sequences import read_proteins
from homsearch.io.spans import Span
from homsearch.models.idr.finding import predict
from homsearch.runtime.programs import numbered_fasta, run
from homsearch.training.regions import spread

GROUPS = ["idr/fungal_homolog_groups.fa.xz", "idr/more_fungal_groups.fa.xz"]
LARGEST_GROUP = 70  # Larger groups are mostly paralogs, and take most of the aligning time.
MOST_IN_SET = {"train": 16, "tiles": 10}  # More sets teach more than more members do.
SHORTEST_TILE, LONGEST_TILE = 40, 130


def words(sequence):
    return {sequence[k : k + 4] for k in range(len(sequence))}


def read_groups(data):
    """Each group, with its reference first: a yeast protein, or else one of middling length."""
    groups = defaultdict(list)
    for protein in read_proteins([data / name for name in GROUPS]):
        groups[protein.description.split()[0]].append(protein)
    for members in groups.values():
        middling = sorted(members, key=lambda protein: len(protein.sequence))[len(members) // 2]
        reference = next(filter(is_yeast, members), middling)
        known = words(reference.sequence)
        members.sort(key=lambda protein: (protein is not reference, -len(known & words(protein.sequence))))
        yield members[:LARGEST_GROUP]


def is_yeast(protein):
    return protein.id.startswith("sce|")


def published_regions(data, proteins):
    """Found by their letters, as the two sources hold different releases of some proteins."""
    by_start = defaultdict(list)
    for region in read_proteins(data / "idr/yeast_regions.fa.gz"):
        by_start[region.sequence[:12]].append(region.sequence)
    spans = defaultdict(list)
    for protein in proteins:
        for start in range(len(protein.sequence)):
            for region in by_start.get(protein.sequence[start : start + 12], ()):
                if protein.sequence.startswith(region, start):
                    spans[protein.id].append(Span(start, start + len(region)))
    return spans


def overlaps(span, others):
    return any(span.start < other.end and other.start < span.end for other in others)


def coordinates(data, groups):
    """The published regions, predicted ones beside them, and tiles over the rest of each reference."""
    published = published_regions(data, [protein for group in groups for protein in filter(is_yeast, group)])
    rows = [(name, span, "published") for name, spans in published.items() for span in spans]
    references = [group[0] for group in groups]
    rng = random.Random(0)
    for protein, (_, spans) in zip(references, predict([p.sequence for p in references]), strict=True):
        predicted = [span for span in spans if not overlaps(span, published[protein.id])]
        rows += [(protein.id, span, "predicted") for span in predicted]
        start = 0
        for taken in sorted([*published[protein.id], *predicted, Span(*[len(protein.sequence)] * 2)]):
            while taken.start - start >= SHORTEST_TILE:
                end = min(taken.start, start + rng.randrange(SHORTEST_TILE, LONGEST_TILE))
                rows.append((protein.id, Span(start, end), "tile"))
                start = end
            start = max(start, taken.end)
    return rows


def read_sets(path):
    sets = defaultdict(list)
    for protein in read_proteins(path):
        sets[parse_label(protein)].append(protein)
    return sets


def write(path, sets):
    path.write_text("".join(f">{p.id} {p.description}\n{p.sequence}\n" for members in sets for p in members))
    print(path.name, len(sets))


def split(sets, kinds):
    """Held-out groups give only their published regions."""
    held_out = tomllib.loads(Path(__file__).with_name("held_out_groups.toml").read_text())
    part_of = {group: part for part, names in held_out.items() for group in names.split()}
    parts = defaultdict(list)
    for label, members in sets.items():
        kind = kinds[members[0].id]
        if label.fold not in part_of:
            part = "tiles" if kind == "tile" else "train"
            parts[part].append(spread(members, MOST_IN_SET[part]))
        elif kind == "published":
            parts[part_of[label.fold]].append(members)
    return parts


def unlike_training(parts, database):
    """Drop the held-out sets whose reference has a BLAST hit to a training set's."""
    trained = numbered_fasta(members[0].sequence for members in parts["train"] + parts["tiles"])
    run("makeblastdb", "-dbtype", "prot", "-title", "db", "-out", database, text=trained)
    for part in ("validation", "test"):
        queries = numbered_fasta(members[0].sequence for members in parts[part])
        similar = run("blastp", "-db", database, "-evalue", 1e-5, "-outfmt", "6 qseqid", text=queries).split()
        parts[part] = [members for k, members in enumerate(parts[part]) if f"s{k}" not in similar]


if __name__ == "__main__":
    data, output = map(Path, sys.argv[1:])
    output.mkdir(parents=True, exist_ok=True)
    groups = list(read_groups(data))
    write(output / "groups.fa", groups)
    rows = coordinates(data, groups)
    table = output / "regions.tsv"
    table.write_text("".join(f"{name}\t{span.start + 1}\t{span.end}\n" for name, span, _ in rows))
    homsearch.homolog_sets(output / "groups.fa", table, output / "all.fa")
    parts = split(read_sets(output / "all.fa"), {span.name(name): kind for name, span, kind in rows})
    unlike_training(parts, output / "db")
    for part, sets in parts.items():
        write(output / f"{part}.fa", sets)
