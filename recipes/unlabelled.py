"""Write the proteins to distil on: unlabelled.py DATA OUTPUT FASTA... (see docs/training.md)."""

import csv
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from homsearch.io.labels import parse_label
from homsearch.io.sequences import open_text, read_proteins
from homsearch.runtime.programs import numbered_fasta, run

SHORTEST, LONGEST = 40, 1500


def write(path, sequences):
    path.write_text(numbered_fasta(sequences))


if __name__ == "__main__":
    data, output, *sources = map(Path, sys.argv[1:])
    with open_text(data / "scope40/folds.tsv") as file:
        parts = {row[0]: row[1] for row in csv.reader(file, delimiter="\t")}
    domains = read_proteins(data / "scope40/database.fa.gz")
    judged = {p.sequence for p in read_proteins(data / "multidomain/shared_domain.fa.gz")}
    with TemporaryDirectory() as name:
        work = Path(name)
        write(work / "held.fa", [p.sequence for p in domains if parts[parse_label(p).fold] != "train"])
        usable = (p.sequence for p in read_proteins(sources) if SHORTEST <= len(p.sequence) <= LONGEST)
        write(work / "all.fa", sorted(set(usable) - judged))
        run("mmseqs", "easy-linclust", "all.fa", "thin", "tmp", "--min-seq-id", 0.5, folder=work)
        search = "easy-search", "held.fa", "thin_rep_seq.fasta", "hits.tsv", "tmp", "--max-seqs", 3000
        run("mmseqs", *search, "-e", 0.001, "--format-output", "target", folder=work)
        related = set((work / "hits.tsv").read_text().split())
        kept = [p.sequence for p in read_proteins(work / "thin_rep_seq.fasta") if p.id not in related]
    print(f"kept {len(kept)} proteins, and left out {len(related)} with a hit in a held-out fold")
    labelled = [data / f"training/{source}.fa.gz" for source in ("scope201", "scope208", "scop2", "cath")]
    write(output, dict.fromkeys(kept + [p.sequence for p in read_proteins(labelled)]))
