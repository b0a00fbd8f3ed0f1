"""Searches with families: a library of human Pfam domains beside hmmscan, and SCOPe40 enriched."""

import csv
import gzip
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import THREADS, arguments, call, index_of, part_of, show, write_fasta

from homsearch import Protein, build_index, query
from homsearch.engine.hits import first_rows
from homsearch.evaluate.benchmark import read_labels
from homsearch.evaluate.measures import Judgement, Ranked, wilcoxon
from homsearch.io.sequences import read_proteins

FAMILIES = 150
ROWS = range(4, 21)  # A family has this many domains at least, and is cut to this many at most.
PROTEINS = 200


class Domain(NamedTuple):
    """A known domain or a hit. A family outside the clans is a clan of its own."""

    protein: str
    start: int
    end: int
    family: str
    clan: str
    evalue: float = 0.0

    def overlaps(self, other):
        """By half of the shorter one."""
        shared = min(self.end, other.end) - max(self.start, other.start)
        return 2 * shared > min(self.end - self.start, other.end - other.start)


def read_domains(data):
    domains = defaultdict(list)
    with gzip.open(data / "multidomain/human_pfam_domains.tsv.gz", "rt") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            clan = row["family"] if row["clan"] == "-" else row["clan"]
            span = int(row["env_start"]), int(row["env_end"])
            domains[row["protein"]].append(Domain(row["protein"], *span, row["family"], clan))
    return domains


def choose_families(domains, rng):
    """Up to five families from each of some clans, so that a family that is left out has relatives."""
    families = defaultdict(list)
    clans = defaultdict(list)
    for domain in domains:
        if 40 <= domain.end - domain.start <= 300:
            families[domain.family].append(domain)
    for name, members in families.items():
        if len(members) >= ROWS.start:
            clans[members[0].clan].append(name)
    several = [names for names in clans.values() if len(names) > 1]
    chosen = [
        name for k in rng.permutation(len(several)) for name in rng.permutation(several[k])[:5].tolist()
    ]
    return {
        name: [families[name][k] for k in rng.permutation(len(families[name]))[: ROWS[-1]]]
        for name in chosen[:FAMILIES]
    }


def align_families(families, sequences, work):
    """A folder of alignments, and a file with the HMM of each."""
    folder, models = work / "alignments", work / "families.hmm"
    if not models.with_suffix(".hmm.h3i").exists():
        folder.mkdir(exist_ok=True)
        texts = []
        for name, members in families.items():
            rows = [Protein(str(k), sequences[d.protein][d.start - 1 : d.end]) for k, d in enumerate(members)]
            unaligned = write_fasta(work / "family.fa", rows)
            alignment = folder / f"{name}.afa"
            alignment.write_bytes(subprocess.check_output(["mafft", "--quiet", "--anysymbol", unaligned]))
            call("hmmbuild", "--amino", "--informat", "afa", "-n", name, work / "family.hmm", alignment)
            texts.append((work / "family.hmm").read_text())
        models.write_text("".join(texts))
        call("hmmpress", "-f", models)
    return folder, models


def hmmscan(models, queries, clans):
    table = queries.with_suffix(".hmmscan")
    call("hmmscan", "--cpu", THREADS, "--domtblout", table, models, queries)
    rows = [line.split() for line in table.read_text().splitlines() if not line.startswith("#")]
    return [Domain(r[3], int(r[17]), int(r[18]), r[0], clans[r[0]], float(r[12])) for r in rows]


def judge(hits, known, clans, limit):
    """A domain's call is the best hit on it. A hit is wrong if it lies on domains of other clans only."""
    by_protein = defaultdict(list)
    for hit in sorted(hits, key=lambda hit: hit.evalue):
        if hit.evalue <= limit:
            by_protein[hit.protein].append(hit)
    counts = Counter(dict.fromkeys(["domains", "found", "wrong_clan", "left_out_found", "left_out_wrong"], 0))
    for protein, domains in known.items():
        for domain in (domain for domain in domains if domain.family in clans):
            on_it = [hit for hit in by_protein[protein] if hit.overlaps(domain)]
            others = [hit for hit in on_it if hit.family != domain.family]
            counts["domains"] += 1
            if on_it:
                counts["found" if on_it[0].clan == domain.clan else "wrong_clan"] += 1
            if others:
                counts["left_out_found" if others[0].clan == domain.clan else "left_out_wrong"] += 1
    false = {
        (hit.protein, hit.family)
        for protein, domains in known.items()
        for hit in by_protein[protein]
        if any(map(hit.overlaps, domains)) and hit.clan not in {domain.clan for domain in domains}
    }
    return {**counts, "false_pairs": len(false), "expected": limit * len(known)}


def held_out(args):
    """Half of the proteins give the families. Some of the other half are to be annotated.

    Returns their known domains, those proteins, each family's clan, the alignments' folder and their HMMs.
    """
    rng = np.random.default_rng(0)
    domains = read_domains(args.data)
    sequences = {p.id: p.sequence for p in read_proteins(args.data / "multidomain/human.fa.gz")}
    names = rng.permutation(sorted(domains.keys() & sequences.keys())).tolist()
    families = choose_families([domain for name in names[::2] for domain in domains[name]], rng)
    clans = {name: members[0].clan for name, members in families.items()}
    folder, models = align_families(families, sequences, args.work)
    known = {}
    seen = Counter()
    # A few large families would else make up most of the sample.
    for name in names[1 if args.part == "validation" else 3 :: 4]:
        rare = {d.family for d in domains[name] if d.family in clans and seen[d.family] < 2}
        if rare and len(sequences[name]) <= 700 and len(known) < PROTEINS:
            known[name] = domains[name]
            seen.update(rare)
    return known, [Protein(name, sequences[name]) for name in known], clans, folder, models


def library(args):
    known, proteins, clans, folder, models = held_out(args)
    started = time.process_time()
    index = index_of(args, "library", folder)
    show(
        "library",
        families=len(index.database),
        proteins=len(known),
        core_seconds=time.process_time() - started,
    )

    def hits_in(index, proteins):
        hits = (
            hit for result in query(proteins, index=index, evalue=1, **args.options) for hit in result.hits
        )
        return [Domain(h.query.id, h.qstart, h.qend, h.target.id, clans[h.target.id], h.evalue) for h in hits]

    consensus = index_of(args, "consensus", map(index.database.protein, range(len(index.database))))
    queries = index_of(args, f"annotated-{args.part}", proteins)
    runs = {
        "homsearch": hits_in(index, queries),
        "consensus alone": hits_in(consensus, queries),
        "hmmscan": hmmscan(models, write_fasta(args.work / "annotated.fa", proteins), clans),
    }
    for limit in (0.01, 0.1, 1):
        for name, hits in runs.items():
            show(f"{name}, E <= {limit}", **judge(hits, known, clans, limit))


def judged(args, name, queries, index, **options):
    """Search SCOPe40, and show the sensitivity and the error rates."""
    started = time.process_time()
    hits = {}
    how = {"qvalue": 1, "as_set": False, "device": args.device, **args.options, **options}
    for result in query(queries, index=index, **how):
        best = sorted(
            (result.hits[row] for row in first_rows(result.hits).values()), key=lambda hit: -hit.score
        )
        figures = np.array([(hit.evalue, hit.qvalue) for hit in best]).reshape(-1, 2)
        hits[result.query.id] = Ranked([hit.target.id for hit in best], *figures.T)
    judgement = Judgement(hits, list(hits), read_labels(list(read_proteins(args.database)), args.database))
    show(name, queries=len(hits), core_seconds=time.process_time() - started, **judgement.summary())
    return judgement


def scope_index(args, enriched=False):
    started = time.perf_counter()
    name = f"scope-{'enriched-' * enriched}{Path(args.model).name}"
    enrich = swissprot_index(args).folder if enriched else None
    index = build_index(
        args.database, index=args.work / name, model=args.model, enrich=enrich, device=args.device
    )
    show(name, seconds=time.perf_counter() - started)
    return index


def swissprot_index(args):
    return build_index(args.swissprot, index=args.work / "swissprot", vectors=False)


def stored_queries(args, index):
    """The queries with the vectors that the index has for them."""
    names = {protein.id for protein in list(read_proteins(args.queries))[:: args.every]}
    return part_of(index, [k for k in range(len(index.database)) if index.database.protein(k).id in names])


def both_sides(args):
    """`build-index --enrich`. An index of enriched proteins as the queries enriches their side."""
    plain = scope_index(args)
    enriched = scope_index(args, enriched=True)
    alone = judged(args, "plain", stored_queries(args, plain), plain)
    for name, targets in {"both sides": enriched, "queries enriched": plain}.items():
        judgement = judged(args, name, stored_queries(args, enriched), targets)
        show("ROC1 against plain, Wilcoxon", p=wilcoxon(judgement, alone, "roc1"))


def enrich(args):
    """`query --enrich`, which takes seconds for each query, as it also makes a profile of the relatives."""
    queries = list(read_proteins(args.queries))[:: args.every]
    index = scope_index(args)
    alone = judged(args, "alone", queries, index)
    enriched = judged(args, "query --enrich", queries, index, enrich=swissprot_index(args))
    show("ROC1, Wilcoxon", p=wilcoxon(enriched, alone, "roc1"))


def jackhmmer(args):
    """The same help for a peer: its profile after three rounds on Swiss-Prot searches SCOPe40."""
    database = write_fasta(args.work / "scope.fa", read_proteins(args.database))
    table = args.work / "jackhmmer.tbl"
    hits = {}
    for protein in list(read_proteins(args.queries))[:: args.every]:
        with tempfile.TemporaryDirectory() as scratch:
            sequence = write_fasta(Path(scratch, "query.fa"), [protein])
            # A checkpoint is the profile that a round starts with.
            rounds = "-N", 4, "--chkhmm", Path(scratch, "round")
            call("jackhmmer", "--cpu", THREADS, "--noali", *rounds, sequence, args.swissprot)
            call(
                "hmmsearch",
                "--max",
                "-E",
                100,
                "--tblout",
                table,
                max(Path(scratch).glob("round-*")),
                database,
            )
        rows = [line.split() for line in table.read_text().splitlines() if not line.startswith("#")]
        hits[protein.id] = Ranked([row[0] for row in rows], np.array([float(row[4]) for row in rows]))
    labels = read_labels(list(read_proteins(args.database)), args.database)
    show("jackhmmer on Swiss-Prot", queries=len(hits), **Judgement(hits, list(hits), labels).summary())


CHECKS = {check.__name__: check for check in (library, both_sides, enrich, jackhmmer)}

if __name__ == "__main__":
    args = arguments(__doc__, CHECKS)
    for check in args.checks:
        CHECKS[check](args)
