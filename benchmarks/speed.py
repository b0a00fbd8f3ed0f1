"""Speed beside the peers, in one run on the same cores. Searches are timed as whole processes."""

import json
import os
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from common import arguments, call, index_of, show, write_fasta

from homsearch.align.choice import full_kernel
from homsearch.devices import choose_device
from homsearch.encoders.encoder import Encoder
from homsearch.encoders.esm import tokenise
from homsearch.encoders.model import load_model
from homsearch.evaluate.benchmark import read_labels
from homsearch.evaluate.measures import Judgement
from homsearch.evaluate.tables import read_hit_table
from homsearch.figures import drawing
from homsearch.parallel import in_batches, thread_count
from homsearch.sequences import read_proteins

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

    sources = {"domains": (args.database, 100), "whole proteins": (args.data / "multidomain/human.fa.gz", 500)}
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
    database, targets, kernel = index.database, np.arange(0, len(index.database), 5), full_kernel(choose_device("auto"), 1)
    profiles = [index.model.scoring.profile(database.read(k)[1].residues) for k in range(0, len(database), 50)]
    database.align(kernel, max(profiles, key=lambda profile: profile.length), targets)
    with ThreadPoolExecutor(THREADS) as pool:
        took = seconds(lambda: list(pool.map(lambda profile: database.align(kernel, profile, targets), profiles)))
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
    call(
        "diamond",
        "blastp",
        "-q",
        queries,
        "-d",
        database,
        "-o",
        out,
        "--ultra-sensitive",
        "-e",
        100,
        "-k",
        0,
        "-p",
        THREADS,
    )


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
    runs = {
        "homsearch": lambda q, _, out: call(*HOMSEARCH, "query", q, "--index", index.folder, "-o", out),
        **PEERS,
    }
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
    process = os.spawnv(os.P_NOWAIT, sys.executable, [*map(str, commands["one_query"]), "-o", os.devnull])
    shards = json.loads((index.folder / "manifest.json").read_text())["shards"]
    size = sum(shard["bytes"] for shard in shards) / sum(shard["residues"] for shard in shards)
    show("size", peak_megabytes=os.wait4(process, 0)[2].ru_maxrss // 1024, bytes_a_residue=size)


CHECKS = {check.__name__: check for check in (encoder, models, kernel, search, all_against_all, start)}

if __name__ == "__main__":
    args = arguments(__doc__, CHECKS)
    for check in args.checks:
        CHECKS[check](args)
