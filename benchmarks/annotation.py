"""`annotate` and `domains` beside blastp, jackhmmer and Pfam's own domains. Each check takes a sample."""

import csv
import os
import random
import subprocess
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from common import HOMSEARCH, THREADS, arguments, call, index_of, peak, show, write_fasta
from families import held_out, read_domains
from peers import PEERS

import homsearch
from homsearch import Protein
from homsearch.io.headers import parse_header
from homsearch.io.sequences import read_proteins

GO = Path("/usr/share/metastudent-data/dataset_201401")  # Debian's, for its copy of Swiss-Prot.
COMMON_TERM = 0.1  # A function that this share of Swiss-Prot has says too little to judge a call by.
CLOSE_IDENTITY = 40
PEER_EVALUE = 0.001
LONGEST = 500  # Residues, of the proteins in `names` and `errors`.


def go_terms(ontology):
    """Each Swiss-Prot accession's terms."""
    lines = map(str.split, (GO / ontology / "goasp_annot.dat").read_text().splitlines())
    return {accession: frozenset(terms) for accession, *terms in lines}


def functions():
    """Each accession's molecular functions with their ancestors, less the common ones."""
    ancestors = defaultdict(set)
    for line in (GO / "fullTransitiveClosureGO.txt").read_text().splitlines():
        term, _, ancestor, _ = line.split("\t")
        ancestors[term].add(ancestor)
    terms = go_terms("MFO")
    repeats = Counter(terms.values())
    closed = {own: own.union(*(ancestors[term] for term in own)) for own in repeats}
    counts = Counter()
    for own, count in repeats.items():
        counts.update(dict.fromkeys(closed[own], count))
    common = {term for term, count in counts.items() if count > COMMON_TERM * len(terms)}
    rare = {own: all_terms - common for own, all_terms in closed.items()}
    return {accession: rare[own] for accession, own in terms.items() if rare[own]}


def proteome(args, name):
    """Under their accessions."""
    proteins = read_proteins(args.data / f"proteomes/{name}_uniprot.fasta.gz")
    return [replace(protein, id=parse_header(protein).accession) for protein in proteins]


def blastp(queries, database):
    """(query, target, identity, E-value), each query's best first."""
    if not database.with_name(f"{database.name}.pin").exists():
        call("makeblastdb", "-in", database, "-dbtype", "prot")
    search = ["blastp", "-query", queries, "-db", database, "-evalue", "1", "-num_threads", str(THREADS)]
    table = subprocess.check_output(
        [*search, "-outfmt", "6 qseqid sseqid pident evalue"],
        text=True,
        env=os.environ | {"BLAST_USAGE_REPORT": "0"},
    )
    return [(q, t, float(identity), float(e)) for q, t, identity, e in map(str.split, table.splitlines())]


def jackhmmer(queries, database):
    PEERS["jackhmmer"](queries, database, table := queries.with_suffix(".jackhmmer"))
    with table.open() as file:
        return [
            (row["query"], row["target"], float(row["evalue"]))
            for row in csv.DictReader(file, delimiter="\t")
        ]


def best_hits(hits):
    """Each query's (E-value, target)."""
    best = {}
    for query, target, *_, evalue in hits:
        best[query] = min(best.get(query, (np.inf, "")), (evalue, target))
    return best


def compare(args, name, queries, targets, labels, vectors):
    """A call is right if the query shares a label with the hit that the call rests on.

    Targets over CLOSE_IDENTITY to any query are left out. `matched` counts a method's right calls, from the
    strongest down, until it would have more wrong ones than blastp.
    """
    stem = f"{name}-{args.part}-{len(queries)}"
    listed = write_fasta(args.work / f"{stem}-queries.fa", queries)
    hits = blastp(listed, write_fasta(args.work / f"{stem}-all.fa", targets))
    close = {t for _, t, identity, evalue in hits if identity > CLOSE_IDENTITY and evalue <= PEER_EVALUE}
    remote = [replace(p, description="Reference protein") for p in targets if p.id not in close]
    database = write_fasta(args.work / f"{stem}-remote.fa", remote)
    methods = {"blastp": best_hits(blastp(listed, database))}
    if "jackhmmer" in args.peers:
        methods["jackhmmer"] = best_hits(jackhmmer(listed, database))
    methods = {
        peer: {query: hit for query, hit in best.items() if hit[0] <= PEER_EVALUE}
        for peer, best in methods.items()
    }
    index = index_of(args, stem, database, vectors)
    rows = homsearch.annotate(queries, database=index, effort=args.effort, device=args.device)
    methods["annotate"] = {row.query: (row.evalue, row.target) for row in rows if row.level != "none"}
    chance = np.mean([bool(labels[q.id] & labels[t.id]) for q in queries for t in remote[:200]])
    show(name, queries=len(queries), targets=len(remote), right_by_chance=chance)
    allowed = None
    for method, calls in methods.items():
        ranked = sorted(calls.items(), key=lambda one: one[1])
        right = np.array([bool(labels[query] & labels[target]) for query, (_, target) in ranked])
        allowed = (~right).sum() if allowed is None else allowed
        show(
            method, right=right.sum(), wrong=(~right).sum(), matched=right[(~right).cumsum() <= allowed].sum()
        )
        print(
            "  wrong:", *(f"{q}:{t}:{e:.0e}" for (q, (e, t)), ok in zip(ranked, right, strict=True) if not ok)
        )


def sample(args, proteins, count):
    """The validation and the test part share no protein."""
    part = sorted(proteins, key=lambda protein: protein.id)[args.part == "test" :: 2]
    return random.Random(0).sample(part, min(count, len(part)))


def names(args):
    """E. coli and yeast from a sample of Swiss-Prot, judged by GO's molecular functions."""
    labels = functions()

    def usable(proteins):
        return [protein for protein in proteins if protein.id in labels and len(protein.sequence) <= LONGEST]

    queries = [
        one
        for name in ("ecoli", "yeast")
        for one in sample(args, usable(proteome(args, name)), 600 // args.every)
    ]
    targets = random.Random(0).sample(usable(read_proteins(args.swissprot)), 20_000)
    compare(args, "names", queries, targets, labels, vectors=False)


def errors(args):
    """Human proteins from other human proteins, judged by Pfam's clans. This tests the q-values."""
    labels = {name: {domain.clan for domain in own} for name, own in read_domains(args.data).items()}
    human = read_proteins(args.data / "multidomain/human.fa.gz")
    usable = [protein for protein in human if protein.id in labels and len(protein.sequence) <= LONGEST]
    random.Random(0).shuffle(usable)
    compare(
        args, "errors", sample(args, usable[1500:], 4000 // args.every), usable[:1500], labels, vectors=True
    )


def domains(args):
    """The share of Pfam's domains that get a call of their clan over half of their residues."""
    known, proteins, clans, folder, _ = held_out(args)
    calls = defaultdict(list)
    for one in homsearch.domains(proteins, database=index_of(args, "library", folder), device=args.device):
        calls[one.query].append(one)

    def is_found(domain):
        own = (one for one in calls[domain.protein] if clans[one.target] == domain.clan)
        shared = sum(max(0, min(one.end, domain.end) - max(one.start, domain.start) + 1) for one in own)
        return 2 * shared >= domain.end - domain.start + 1

    wanted = [domain for own in known.values() for domain in own if domain.family in clans]
    show(
        "domains",
        proteins=len(proteins),
        domains=len(wanted),
        found=np.mean([is_found(domain) for domain in wanted]),
        calls=sum(map(len, calls.values())),
        overlaps=sum(a.end >= b.start for own in calls.values() for a, b in pairwise(own)),
    )


def core_seconds(function, *args):
    before = sum(os.times()[:4])
    value = function(*args)
    return value, sum(os.times()[:4]) - before


def speed(args):
    """Against Swiss-Prot. Debian's copy has no names, so an entry with a function counts as named."""
    folder = args.work / "named"
    if not (folder / "manifest.json").exists():
        terms = go_terms("MFO") | go_terms("BPO")
        real = {
            protein.id: protein.description for name in ("ecoli", "yeast") for protein in proteome(args, name)
        }
        named = (
            replace(one, description=real.get(one.id, "Reference protein" * (one.id in terms)))
            for one in read_proteins(args.swissprot)
        )
        homsearch.build_index(named, index=folder, model=args.model, vectors=False)
    homsearch.annotate(Protein("orphan", "MWHCYNRCMWPHYWCNRMHW"), database=folder)  # Compiles the kernels.
    (folder / "vectors.sqlite").unlink(missing_ok=True)
    database = args.work / "swissprot.fa"
    if not database.exists():
        database.symlink_to(args.swissprot.resolve())
        call("makeblastdb", "-in", database, "-dbtype", "prot")
    genomes = {
        "E. coli": proteome(args, "ecoli"),
        "a new genome": read_proteins(args.data / "proteomes/prodigal.faa.gz"),
    }
    for name, proteins in genomes.items():
        queries = sample(args, proteins, 400 // args.every)
        listed = write_fasta(args.work / "timed.fa", queries)
        words = (
            "annotate",
            listed,
            "--database",
            folder,
            "--effort",
            args.effort,
            "-o",
            args.work / "timed.tsv",
        )
        memory, ours = core_seconds(peak, *HOMSEARCH, *words)
        _, theirs = core_seconds(blastp, listed, database)
        show(name, proteins=len(queries), core_seconds=ours, blastp=theirs, **memory)


CHECKS = {check.__name__: check for check in (speed, names, errors, domains)}

if __name__ == "__main__":
    args = arguments(__doc__, CHECKS)
    for check in args.checks:
        CHECKS[check](args)
