"""Speed beside the peers, in one run on the same cores. Searches are timed as whole processes."""

import json
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from common import arguments, call, index_of, part_of, show, write_fasta

from homsearch.align.choice import full_kernel
from homsearch.align.sweep import WIDTH
from homsearch.engine.searcher import Searcher, Stored
from homsearch.evaluate.benchmark import rank_stored, read_labels
from homsearch.evaluate.measures import Judgement
from homsearch.evaluate.tables import read_hit_table
from homsearch.index.neighbours import Scan
from homsearch.index.reader import Index
from homsearch.index.shard import Shard, write_shard
from homsearch.index.writer import Writer
from homsearch.io.sequences import AMINO_ACIDS, Protein, read_proteins
from homsearch.models.embedding import Embedding
from homsearch.models.encoder import Encoder
from homsearch.models.esm.head import POOLED
from homsearch.models.esm.trunk import tokenise
from homsearch.models.model import load_model
from homsearch.options import Options
from homsearch.report.figures import drawing
from homsearch.runtime.devices import choose_device
from homsearch.runtime.parallel import in_batches, no_stages, thread_count

THREADS = thread_count(None)
HOMSEARCH = [sys.executable, "-m", "homsearch"]


def seconds(function, *args):
    started = time.perf_counter()
    function(*args)
    return time.perf_counter() - started


def encoder(args):
    """On a GPU, `transformers` gets bf16 and large batches, and the proteins are a hundred times as many."""
    from transformers import EsmModel

    model, device = load_model(args.model), choose_device("auto")
    gpu, ours = device.type == "cuda", Encoder(model, device)
    theirs = EsmModel.from_pretrained(model.trunk.folder(), add_pooling_layer=False)
    theirs.encoder.layer = theirs.encoder.layer[: max(model.settings["taps"])]  # The same layers, to be fair.
    theirs.to(device, torch.bfloat16 if gpu else torch.float32)

    @torch.inference_mode()
    def with_transformers(sequences):
        for batch in in_batches(sorted(sequences, key=len), len, 65_536 if gpu else 1000):
            rows = [torch.from_numpy(np.r_[0, tokenise(sequence), 2]) for sequence in batch]
            tokens = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=1).to(device)
            theirs(tokens, attention_mask=tokens != 1).last_hidden_state.mean(1).cpu()

    sources = {
        "domains": (args.database, 100),
        "whole proteins": (args.data / "multidomain/human.fa.gz", 500),
    }
    for name, (path, step) in sources.items():
        sequences = [p.sequence[:1022] for p in read_proteins(path)][:: step // 100 if gpu else step]
        runs = lambda s: list(ours.encode(s, THREADS)), with_transformers
        for run in runs:
            run(sequences[: 1000 if gpu else 2])
        mine, peer = (sum(map(len, sequences)) / seconds(run, sequences) for run in runs)
        show(f"residues/s, {name}", homsearch=round(mine), transformers=round(peer), ratio=mine / peer)


def models(args):
    """Each shipped language model's speed beside the default's."""
    sequences, rates = [p.sequence for p in read_proteins(args.database)][::100], {}
    for name in ("default", "fast", "sensitive"):
        ours = Encoder(load_model(name), choose_device("auto"))
        ours.encode_batch(sequences[:2])
        rates[name] = sum(map(len, sequences)) / seconds(list, ours.encode(sequences, THREADS))
        show(name, residues_per_s=round(rates[name]), over_default=rates[name] / rates["default"])


def kernel(args):
    index = index_of(args, "scope40", args.database)
    database, targets, kernel = (
        index.database,
        np.arange(0, len(index.database), 5),
        full_kernel(choose_device("auto"), 1),
    )
    profiles = [
        index.model.scoring.profile(database.read(k)[1].residues) for k in range(0, len(database), 50)
    ]
    database.align(kernel, max(profiles, key=lambda profile: profile.length), targets)
    with ThreadPoolExecutor(THREADS) as pool:
        took = seconds(
            lambda: list(pool.map(lambda profile: database.align(kernel, profile, targets), profiles))
        )
    cells = sum(profile.length for profile in profiles) * database.lengths[targets].sum()
    show("alignment", billion_cells_per_s=cells / took / 1e9)


def _mmseqs(queries, database, out):
    options = "-s", 7.5, "-e", 10000, "--max-seqs", 4000, "--threads", THREADS
    call("mmseqs", "easy-search", queries, database, out, out.with_suffix(".tmp"), *options)


def _in_parts(queries, out, run):
    """These programs' own threads gain little on a small database, so each core gets a process."""
    proteins = list(read_proteins(queries))
    parts = [write_fasta(out.with_suffix(f".{k}.fa"), proteins[k::THREADS]) for k in range(THREADS)]
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(lambda part: run(part, part.with_suffix(".out")), parts))
    return "".join(part.with_suffix(".out").read_text() for part in parts)


def _blast(*program):
    def search(queries, database, out):
        options = "-db", database, "-outfmt", 7, "-evalue", 100
        out.write_text(
            _in_parts(queries, out, lambda part, to: call(*program, "-query", part, "-out", to, *options))
        )

    return search


def _jackhmmer(queries, database, out):
    text = _in_parts(
        queries,
        out,
        lambda part, to: call("jackhmmer", "-N", 3, "--cpu", 0, "--noali", "--tblout", to, part, database),
    )
    rows = (line.split() for line in text.splitlines() if not line.startswith("#"))
    out.write_text("query\ttarget\tevalue\n" + "".join(f"{row[2]}\t{row[0]}\t{row[4]}\n" for row in rows))


def _diamond(queries, database, out):
    options = "--ultra-sensitive", "-e", 100, "-k", 0, "-p", THREADS
    call("diamond", "blastp", "-q", queries, "-d", database.with_suffix(".dmnd"), "-o", out, *options)


PEERS = {
    "mmseqs2": _mmseqs,
    "diamond": _diamond,
    "blastp": _blast("blastp"),
    "psiblast": _blast("psiblast", "-num_iterations", 3),
    "jackhmmer": _jackhmmer,
}


def search(args):
    """New queries against a ready database. Leaves each peer's hits in the work folder, and a plot."""
    index, proteins, asked = (
        index_of(args, "scope40", args.database),
        list(read_proteins(args.database)),
        list(read_proteins(args.queries)),
    )
    database, queries = (
        write_fasta(args.work / "scope40.fa", proteins),
        write_fasta(args.work / "queries.fa", asked),
    )
    labels, names = read_labels(proteins, database), [p.id for p in asked]
    call("makeblastdb", "-in", database, "-dbtype", "prot")
    call("diamond", "makedb", "--in", database, "-d", database.with_suffix(".dmnd"))

    def ours(*options):
        return lambda q, _, out: call(*HOMSEARCH, "query", q, "--index", index.folder, "-o", out, *options)

    runs = {"homsearch": ours(), "homsearch, E up to 10": ours("--evalue", 10), **PEERS}
    times = {}
    with drawing(args.work / "speed.png", (7, 4.2)) as figure:
        axes = figure.subplots()
        for name, run in runs.items():
            times[name] = seconds(run, queries, database, out := args.work / f"{name}.m8")
            scores = Judgement(read_hit_table(out, labels), names, labels).summary()
            kept = {measure: scores[measure] for measure in ("roc1", "roc50", "superfamily")}
            show(name, seconds=times[name], over_homsearch=times[name] / times["homsearch"], **kept)
            axes.scatter(times[name], scores["roc1"])
            axes.annotate(name, (times[name], scores["roc1"]), (6, 4), textcoords="offset points")
        label = f"Seconds for {len(asked):,} queries on {THREADS} cores"
        axes.set(xscale="log", xlabel=label, ylabel="ROC1", ylim=(0, 0.8), xlim=(1, 1000))


def all_against_all(args):
    index, database = (
        index_of(args, "scope40", args.database),
        write_fasta(args.work / "scope40.fa", read_proteins(args.database)),
    )
    ours = seconds(call, *HOMSEARCH, "query", index.folder, "--index", index.folder, "--iterations", 1)
    theirs = seconds(_mmseqs, database, database, args.work / "all.m8")
    show(
        "ms a query",
        homsearch=1000 * ours / len(index.database),
        mmseqs2=1000 * theirs / len(index.database),
        ratio=theirs / ours,
    )


def start(args):
    index = index_of(args, "ecoli", args.data / "proteomes/ecoli_uniprot.fasta.gz")
    commands = {
        "help": [*HOMSEARCH, "--help"],
        "import_torch": [sys.executable, "-c", "import torch"],
        "one_query": [*HOMSEARCH, "query", index.database.read(100)[0].sequence, "--index", index.folder],
    }
    show(
        "seconds",
        **{
            name: statistics.median(seconds(call, *words) for _ in range(3))
            for name, words in commands.items()
        },
    )
    shards = json.loads((index.folder / "manifest.json").read_text())["shards"]
    size = sum(shard["bytes"] for shard in shards) / sum(shard["residues"] for shard in shards)
    show("size", **_peak(*commands["one_query"]), bytes_a_residue=size)


def _peak(*words):
    """A command's peak memory. A small process starts it, or it would inherit this one's peak."""
    script = (
        "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, *map(str, words)], text=True)
    return {"peak_megabytes": int(output.split()[-1]) // 1024}


def compact(args):
    index, labels = (
        index_of(args, "scope40", args.database),
        read_labels(list(read_proteins(args.database)), ""),
    )
    names = [protein.id for protein in read_proteins(args.queries)]
    for name, built in {"whole": index, "compact": part_of(index, range(len(labels)), compact=True)}.items():
        scores = Judgement(
            rank_stored(Searcher(built), list(labels), names, 2, no_stages, index), names, labels
        ).summary()
        size = sum(shard.bytes for shard in built.manifest.shards) / built.database.lengths.sum()
        show(name, bytes_a_residue=size, **{k: scores[k] for k in ("roc1", "fdr@0.01", "found@0.01")})


def _strangers(index, count, rng):
    """Synthetic shards: real proteins' vectors, with their coordinates swapped and negated at random.

    Each copy of the database is related within itself as the real one is, and unrelated to the queries.
    """
    real = [index.database.read(k) for k in range(len(index.database))]
    for first in range(0, count, len(real)):
        turns = [(rng.permutation(n), rng.choice(np.int8([-1, 1]), n)) for n in (WIDTH, POOLED)]
        letters = str.maketrans(AMINO_ACIDS, "".join(rng.permutation(list(AMINO_ACIDS))))
        yield [
            (
                Protein(f"x{first + k}", protein.sequence.translate(letters)),
                Embedding(
                    *(
                        v.take(order, 1) * signs
                        for v, (order, signs) in zip(vars(e).values(), turns, strict=True)
                    )
                ),
            )
            for k, (protein, e) in enumerate(real[: count - first])
        ]


def scale(args):
    """SCOPe40 alone, and extended with synthetic strangers to a million sequences."""
    index, folder = index_of(args, "scope40", args.database), args.work / "million"
    if not (folder / "manifest.json").exists():
        shutil.copytree(
            index.folder, folder, ignore=shutil.ignore_patterns("manifest.json"), dirs_exist_ok=True
        )
        shards = [Shard(folder / entry.file) for entry in index.manifest.shards]
        for k, part in enumerate(
            _strangers(index, 1_000_000 - len(index.database), np.random.default_rng(0))
        ):
            write_shard(path := folder / f"shard-{k:024x}.h5", *zip(*part, strict=True))
            shards.append(Shard(path))
        writer = Writer(folder, index.model, Encoder(index.model, choose_device("auto")), THREADS)
        show("inverted lists and calibration", seconds=seconds(writer.commit, shards, "", []))
    numbers = {protein.id: k for k, protein in enumerate(read_proteins(args.database))}
    queries = part_of(index, [numbers[protein.id] for protein in read_proteins(args.queries)][::3])
    large, options, found = Index(folder), Options(iterations=1), {}
    for name, searched in {"11,211": index, "a million": large}.items():
        searcher = Searcher(searched)
        list(searcher.search(Stored(queries, range(8)), options))
        started, results = time.perf_counter(), list(searcher.search(Stored.whole(queries), options))
        show(name, ms_a_query=1000 * (time.perf_counter() - started) / len(results))
        found[name] = {(hit.query.id, hit.number) for result in results for hit in result.hits}
    windows = np.concatenate([shard.windows() for shard in large.database.shards])
    large.neighbours.search = Scan(windows)
    sample = Stored(queries, range(0, len(queries.database), 3))
    exact = {
        (hit.query.id, hit.number)
        for result in Searcher(large).search(sample, options)
        for hit in result.hits
    }
    show("of the exact search's hits", pairs=len(exact), kept=len(exact & found["a million"]) / len(exact))
    show("a million", **_peak(*HOMSEARCH, "query", queries.folder, "--index", folder))


def memory(args):
    """Building from ten E. coli proteomes' worth of residues. Each sequence recurs, to spare the hours."""
    proteins = list(read_proteins(args.data / "proteomes/ecoli_uniprot.fasta.gz"))[:440]
    copies = (Protein(f"{p.id}.{k}", p.sequence) for k in range(100) for p in proteins)
    words = "build-index", write_fasta(args.work / "copies.fa", copies), "--force", "--model", args.model
    shutil.rmtree(args.work / "copies", ignore_errors=True)
    show("build", **_peak(*HOMSEARCH, *words, "--index", args.work / "copies"))


CHECKS = {
    check.__name__: check
    for check in (encoder, models, kernel, search, all_against_all, start, compact, scale, memory)
}

if __name__ == "__main__":
    args = arguments(__doc__, CHECKS)
    for check in args.checks:
        CHECKS[check](args)
