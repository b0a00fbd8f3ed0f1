"""Write the `idr` model's training files: yeast_regions.py DATA OUTPUT (see docs/disorder.md)."""

import csv
import random
import sys
from collections import defaultdict
from pathlib import Path

import homsearch
from homsearch.io.labels import parse_label
from homsearch.io.sequences import open_text, read_proteins
from homsearch.runtime.programs import numbered_fasta, run

GROUPS = "idr/fungal_homolog_groups.fa.xz"


def coordinates(data):
    """Rows for the yeast regions in the groups' proteins, and for stretches that tile those proteins."""
    proteins = {p.id: p.sequence for p in read_proteins(data / GROUPS)}
    by_orf, regions, tiles, rng = defaultdict(list), [], [], random.Random(0)
    for region in read_proteins(data / "idr/yeast_regions.fa.gz"):
        by_orf[region.description.split()[0]].append(region.sequence)
    with open_text(data / "idr/fungal_homolog_groups.tsv") as groups:
        for *_, members in list(csv.reader(groups, delimiter="\t"))[1:]:
            for name, _, orf in (member.split(":") for member in members.split(",")):
                # Found by their letters, as the two sources hold different releases of some proteins.
                starts = {region: proteins[name].find(region) for region in by_orf[orf]}
                regions += [(name, a + 1, a + len(region)) for region, a in starts.items() if a >= 0]
                for a in range(0, len(proteins[name]) - 30, 50):
                    tiles.append((name, a + 1, min(len(proteins[name]), a + rng.randrange(30, 140))))
    return regions, tiles


def read_sets(path):
    sets = defaultdict(list)
    for protein in read_proteins(path):
        sets[parse_label(protein)].append(protein)
    return sets


def write(path, sets):
    path.write_text("".join(f">{p.id} {p.description}\n{p.sequence}\n" for members in sets for p in members))
    print(path.name, len(sets), "sets")


if __name__ == "__main__":
    data, output = map(Path, sys.argv[1:])
    output.mkdir(parents=True, exist_ok=True)
    for name, rows in zip(("regions", "tiles"), coordinates(data), strict=True):
        (output / f"{name}.tsv").write_text("".join("{}\t{}\t{}\n".format(*row) for row in rows))
        homsearch.homolog_sets(data / GROUPS, output / f"{name}.tsv", output / f"all-{name}.fa")
    sets, tiled = (read_sets(output / f"all-{name}.fa") for name in ("regions", "tiles"))
    groups = sorted({label.fold for label in sets})
    random.Random(0).shuffle(groups)
    held = {"validation": set(groups[::8]), "test": set(groups[1::8])}
    unseen = held["validation"] | held["test"]
    training = [members for label, members in sets.items() if label.fold not in unseen]
    write(output / "train.fa", training)
    write(output / "tiles.fa", [members for label, members in tiled.items() if label.fold not in unseen])
    trained = [
        m[0].sequence for both in (sets, tiled) for label, m in both.items() if label.fold not in unseen
    ]
    run("makeblastdb", "-dbtype", "prot", "-title", "db", "-out", output / "db", text=numbered_fasta(trained))
    for part, folds in held.items():
        chosen = [members for label, members in sets.items() if label.fold in folds]
        search = "blastp", "-db", output / "db", "-evalue", 1e-5, "-outfmt", "6 qseqid"
        similar = run(*search, text=numbered_fasta(members[0].sequence for members in chosen)).split()
        write(output / f"{part}.fa", [members for k, members in enumerate(chosen) if f"s{k}" not in similar])
