"""Speed beside the peers, in one run on the same cores. Searches are timed as whole processes."""

import json
import shutil
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from common import HOMSEARCH, THREADS, arguments, call, index_of, part_of, peak, seconds, show, write_fasta
from peers import PEERS, mmseqs, prepare

from homsearch.align.choice import full_kernel
from homsearch.engine.searcher import Searcher
from homsearch.evaluate.benchmark import rank_stored, read_labels
from homsearch.evaluate.measures import Judgement
from homsearch.evaluate.tables import read_hit_table
from homsearch.io.sequences import Protein, read_proteins
from homsearch.models.encoder import Encoder
from homsearch.models.esm.trunk import tokenise
from homsearch.models.model import load_model
from homsearch.options import Options
from homsearch.report.figures import drawing
from homsearch.runtime.devices import choose_device
from homsearch.runtime.parallel import in_batches, no_stages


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


def search(args):
    """New queries against a ready database. Leaves each peer's hits in the work folder, and a plot."""
    index, proteins, asked = (
        index_of(args, "scope40", args.database),
        list(read_proteins(args.database)),
        list(read_proteins(args.queries))[:: args.every],
    )
    database, queries = (
        write_fasta(args.work / "scope40.fa", proteins),
        write_fasta(args.work / "queries.fa", asked),
    )
    labels, names = read_labels(proteins, database), [p.id for p in asked]
    prepare(database)

    def ours(*options):
        return lambda q, _, out: call(*HOMSEARCH, "query", q, "--index", index.folder, "-o", out, *options)

    runs = {"homsearch": ours(), "homsearch, E up to 10": ours("--evalue", 10)}
    runs |= {name: PEERS[name] for name in args.peers}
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
    theirs = seconds(mmseqs, database, database, args.work / "all.m8")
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
    show("size", **peak(*commands["one_query"]), bytes_a_residue=size)


def compact(args):
    index, labels = (
        index_of(args, "scope40", args.database),
        read_labels(list(read_proteins(args.database)), ""),
    )
    names = [protein.id for protein in read_proteins(args.queries)]
    for name, built in {"whole": index, "compact": part_of(index, range(len(labels)), compact=True)}.items():
        scores = Judgement(
            rank_stored(Searcher(built), list(labels), names, Options(), no_stages, index), names, labels
        ).summary()
        size = sum(shard.bytes for shard in built.manifest.shards) / built.database.lengths.sum()
        show(name, bytes_a_residue=size, **{k: scores[k] for k in ("roc1", "fdr@0.01", "found@0.01")})


def memory(args):
    """Building from ten E. coli proteomes' worth of residues. Each sequence recurs, to spare the hours."""
    proteins = list(read_proteins(args.data / "proteomes/ecoli_uniprot.fasta.gz"))[:440]
    copies = (Protein(f"{p.id}.{k}", p.sequence) for k in range(100) for p in proteins)
    words = "build-index", write_fasta(args.work / "copies.fa", copies), "--force", "--model", args.model
    shutil.rmtree(args.work / "copies", ignore_errors=True)
    show("build", **peak(*HOMSEARCH, *words, "--index", args.work / "copies"))


CHECKS = {
    check.__name__: check
    for check in (encoder, models, kernel, search, all_against_all, start, compact, memory)
}

if __name__ == "__main__":
    args = arguments(__doc__, CHECKS)
    for check in args.checks:
        CHECKS[check](args)
