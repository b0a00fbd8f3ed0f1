"""Write the shipped models' training files: prepare_sets.py DATA OUTPUT (see docs/training.md)."""

import csv
import random
import re
import sys
from collections import defaultdict
from pathlib import Path

from homsearch.io.labels import parse_label
from homsearch.io.sequences import open_text, read_proteins

MOST_IN_SET, MOST_LONE, BACKGROUND_STRETCHES = 40, 550, 2200
# These folds are related to each other, so they must not serve as each other's negatives.
SCOP_KIN = {f"c.{n}": "rossmann" for n in (2, 3, 4, 5, 27, 28, 30, 31)}
SCOP_KIN |= {f"b.{n}": "propeller" for n in range(66, 71)}
CATH_KIN = {"3.50.50": "3.40.50"} | {f"2.{n}.10": "propeller" for n in (105, 110, 115, 120, 130, 140)}


def write(path, rows, most_in_family=MOST_IN_SET):
    """Write (id, fold, set, family, note, sequence) rows, thinning large sets evenly over families."""
    random.Random(0).shuffle(rows)
    sets, seen = defaultdict(list), defaultdict(int)
    for row in rows:
        seen[row[1:4]] += 1
        if seen[row[1:4]] <= most_in_family:
            sets[row[1:3]].append((seen[row[1:4]], row))
    groups = [[row for _, row in sorted(group, key=lambda x: x[0])[:MOST_IN_SET]] for group in sets.values()]
    groups = [g for g in groups if len(g) > 1] + [g for g in groups if len(g) == 1][:MOST_LONE]
    lines = [f">{r[0]} {'/'.join(r[1:4])} {r[4]}\n{r[5]}\n" for group in groups for r in group]
    path.write_text("".join(lines))


def structural(path):
    for protein in read_proteins(path):
        family, superfamily, fold = parse_label(protein)
        if "scop2" in path.name:
            fold, superfamily, family = protein.description.split(".")
        yield protein.id, (SCOP_KIN | CATH_KIN).get(fold, fold), superfamily, family, "", protein.sequence


def human(data):
    """Pfam domains with their real flanks, and the stretches outside every domain."""
    proteins = {p.id: p.sequence for p in read_proteins(data / "multidomain/human.fa.gz")}
    masked = {name: list(sequence) for name, sequence in proteins.items()}
    allowed = {p.id: p.description.split() for p in read_proteins(data / "training/pfam.fa.gz")}
    held_out, domains = set(), []
    with open_text(data / "multidomain/human_pfam_domains.tsv.gz") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            name, start, end = row["protein"], int(row["env_start"]) - 1, int(row["env_end"])
            masked[name][start:end] = " " * (end - start)
            if (key := f"{name}/{start + 1}-{end}") in allowed:
                domains.append((key, name, start, end))
            else:
                held_out.add(name)
    rng, rows, free = random.Random(0), [], {name: "".join(letters) for name, letters in masked.items()}
    for key, name, start, end in domains:
        family, clan = allowed[key]
        room = [0 if name in held_out else rng.choice((0, 20, 60)) for _ in range(2)]
        left = free[name][max(0, start - room[0]) : start].split(" ")[-1]
        right = free[name][end : end + room[1]].split(" ")[0]
        group, region = family if clan == "-" else clan, f"region={len(left) + 1}-{len(left) + end - start}"
        if end - start <= 450:
            rows.append((key, group, group, family, region, left + proteins[name][start:end] + right))
    stretches = []
    for name in sorted(free.keys() - held_out):
        if found := re.findall(r"\w{30,}", free[name]):
            stretch = rng.choice(found)
            start = rng.choice((0, rng.randrange(max(1, len(stretch) - 250))))
            stretches.append(f">{name}\n{stretch[start : start + 250]}\n")
    return rows, rng.sample(stretches, BACKGROUND_STRETCHES)


if __name__ == "__main__":
    data, output = map(Path, sys.argv[1:])
    output.mkdir(parents=True, exist_ok=True)
    for source in ("scope201", "scope208", "scop2", "cath"):
        write(output / f"{source}.fa", list(structural(data / f"training/{source}.fa.gz")))
    rows, background = human(data)
    write(output / "pfam.fa", rows, most_in_family=3)
    (output / "background.fa").write_text("".join(background))
