"""Speed beside the peers, in one run on the same cores. Searches are timed as whole processes."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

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
from homsearch.models.esm.network import tokenise
from homsearch.models.model import load_model
from homsearch.options import Options
from homsearch.report.figures import drawing
from homsearch.runtime.devices import choose_device
from homsearch.runtime.parallel import in_batches, no_stages

EXAMPLES = Path(__file__).parents[1] / "examples"
ECOLI, YEAST = "proteomes/ecoli_uniprot.fasta.gz", "proteomes/yeast_uniprot.fasta.gz"
# For numba, and for torch's libraries. The peer programs have no code for anything later than AVX2.
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


def warm_up(index, *options):
    """Compile the kernels, outside the time of a search."""
    call(*HOMSEARCH, "query", EXAMPLES / "seq.fa", "--index", index.folder, *options)


def pairs_in(table, most=1e-3):
    """The queries and targets of a BLAST table's rows, up to an E-value."""
    rows = (line.split("\t") for line in table.read_text().splitlines() if not line.startswith("#"))
    return {(row[0], row[1]) for row in rows if float(row[10]) <= most}


def numbered(path, *sources):
    """As plain FASTA, under names that no program shortens."""
    proteins = (protein for source in sources for protein in read_proteins(source))
    return write_fasta(path, (Protein(f"{path.stem}{k}", p.sequence) for k, p in enumerate(proteins)))


def encoder(args):
    """On a GPU, `transformers` gets bf16 and large batches, and the proteins are a hundred times as many."""
    from transformers import EsmModel

    model = load_model(args.model)
    device = choose_device(args.device)
    gpu = device.type == "cuda"
    ours = Encoder(model, device)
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
    sequences = [p.sequence for p in read_proteins(args.database)][::100]
    rates = {}
    for name in ("default", "fast", "sensitive"):
        ours = Encoder(load_model(name), choose_device(args.device))
        ours.encode_batch(sequences[:2])
        rates[name] = sum(map(len, sequences)) / seconds(list, ours.encode(sequences, THREADS))
        show(name, residues_per_s=round(rates[name]), over_default=rates[name] / rates["default"])


def kernel(args):
    index = index_of(args, "scope40", args.database)
    database = index.database
    targets = np.arange(0, len(database), 5)
    kernel = full_kernel(choose_device(args.device), 1)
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
    index = index_of(args, "scope40", args.database)
    proteins = list(read_proteins(args.database))
    asked = list(read_proteins(args.queries))[:: args.every]
    database = write_fasta(args.work / "scope40.fa", proteins)
    queries = write_fasta(args.work / "queries.fa", asked)
    labels = read_labels(proteins, database)
    names = [p.id for p in asked]
    prepare(database)
    warm_up(index)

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
    """ROC1 is of the listed hits alone, for the queries of `--part`."""
    index = index_of(args, "scope40", args.database)
    proteins = list(read_proteins(args.database))
    database = write_fasta(args.work / "scope40.fa", proteins)
    labels = read_labels(proteins, database)
    names = [protein.id for protein in read_proteins(args.queries)]
    out = args.work / "all-homsearch.m8"
    warm_up(index)
    options = "--iterations", 1, "--evalue", 10, "-o", out
    ours = seconds(call, *HOMSEARCH, "query", index.folder, "--index", index.folder, *options)
    theirs = seconds(mmseqs, database, database, args.work / "all.m8")
    show(
        "ms a query",
        homsearch=1000 * ours / len(proteins),
        mmseqs2=1000 * theirs / len(proteins),
        ratio=theirs / ours,
        roc1=Judgement(read_hit_table(out, labels), names, labels).summary()["roc1"],
    )


def proteome(args):
    """Two small predicted proteomes against E. coli at `quick`, beside blastp. Hits count up to E = 0.001."""
    predicted = (args.data / f"proteomes/{name}.faa.gz" for name in ("prodigal", "prokka"))
    queries = numbered(args.work / "predicted.fa", *predicted)
    database = numbered(args.work / "ecoli-numbered.fa", args.data / ECOLI)
    index = index_of(args, "ecoli-numbered", database, vectors=False)
    prepare(database)
    warm_up(index, "--effort", "quick")
    outs = {name: args.work / f"proteome-{name}.m8" for name in ("homsearch", "blastp")}
    options = "--effort", "quick", "--evalue", 1e-3, "--format", "blast6", "-o", outs["homsearch"]
    times = {
        "homsearch": seconds(call, *HOMSEARCH, "query", queries, "--index", index.folder, *options),
        "blastp": seconds(PEERS["blastp"], queries, database, outs["blastp"]),
    }
    for name, took in times.items():
        pairs = pairs_in(outs[name])
        found = {"pairs": len(pairs), "queries_with_a_hit": len({query for query, _ in pairs})}
        show(name, seconds=took, share_of_blastps_speed=times["blastp"] / took, **found)


def workflows(args):
    """`rbh` and `cluster` of E. coli and yeast, from FASTA at `quick`, beside MMseqs2 at `-s 7.5`."""
    ecoli = numbered(args.work / "ecoli-numbered.fa", args.data / ECOLI)
    yeast = numbered(args.work / "yeast-numbered.fa", args.data / YEAST)
    both = numbered(args.work / "both.fa", ecoli, yeast)
    call(*HOMSEARCH, "cluster", EXAMPLES / "seq.fa", "--effort", "quick", "--model", args.model)
    for name, inputs in {"rbh": (ecoli, yeast), "cluster": (both,)}.items():
        options = "--effort", "quick", "--model", args.model, "-o", args.work / f"{name}.tsv"
        ours = seconds(call, *HOMSEARCH, name, *inputs, *options)
        with tempfile.TemporaryDirectory() as scratch:  # MMseqs2 would resume from its last run's files.
            places = args.work / f"{name}-mmseqs2", scratch
            theirs = seconds(
                call, "mmseqs", f"easy-{name}", *inputs, *places, "-s", 7.5, "--threads", THREADS
            )
        show(f"{name}, seconds", homsearch=ours, mmseqs2=theirs, ratio=theirs / ours)


def long_queries(args):
    """The cost by the residue of E. coli's long proteins that have most homologs, and of its short ones."""
    index = index_of(args, "ecoli", args.data / ECOLI)
    proteins = list(read_proteins(args.data / ECOLI))
    database = write_fasta(args.work / "ecoli-named.fa", proteins)
    searcher = Searcher(index, device=args.device)
    long = [p for p in proteins if 900 <= len(p.sequence) <= 1200]
    results = sorted(searcher.search(long, Options()), key=lambda result: -len(result.hits))
    groups = {
        "long": [result.query for result in results[:10]],
        "domain-sized": [p for p in proteins if 100 <= len(p.sequence) <= 200][:: args.every],
    }
    for name, queries in groups.items():
        hundreds = sum(len(p.sequence) for p in queries) / 100
        ours = seconds(list, searcher.search(queries, Options()))
        asked = write_fasta(args.work / "queries.fa", queries)
        theirs = seconds(PEERS["jackhmmer"], asked, database, args.work / "long.m8")
        show(
            f"ms for 100 residues, {name}",
            homsearch=1000 * ours / hundreds,
            jackhmmer=1000 * theirs / hundreds,
        )


def first_run(args):
    """The README's first two commands with nothing in homsearch's cache, and again. The trunk is at hand."""
    load_model(args.model).trunk.folder()
    with tempfile.TemporaryDirectory() as scratch, patch.dict(os.environ, HOMSEARCH_CACHE=scratch):
        for name in ("first", "second"):
            index = "--index", Path(scratch, name)
            build = seconds(
                call, *HOMSEARCH, "build-index", EXAMPLES / "proteome.fasta", "--model", args.model, *index
            )
            query = seconds(call, *HOMSEARCH, "query", EXAMPLES / "seq.fa", *index)
            show(f"{name} run, seconds", build_index=build, query=query, both=build + query)


def avx2(args):
    """Three checks again, in a process that uses nothing later than AVX2."""
    print("With AVX2 forced:", flush=True)
    options = "--model", args.model, "--part", args.part, "--every", args.every, "--peers", *args.peers
    words = (
        __file__,
        args.data,
        args.work,
        "encoder",
        "search",
        "all_against_all",
        "--device",
        "cpu",
        *options,
    )
    subprocess.run([sys.executable, *map(str, words)], env=os.environ | AVX2, check=True)


def start(args):
    """One query on a ready index, from a cold start."""
    index = index_of(args, "ecoli", args.data / ECOLI)
    protein = index.database.protein(100)
    database = write_fasta(args.work / "ecoli-named.fa", read_proteins(args.data / ECOLI))
    prepare(database)
    warm_up(index)
    commands = {
        "blastp": ["blastp", "-query", write_fasta(args.work / "one.fa", [protein]), "-db", database],
        "help": [*HOMSEARCH, "--help"],
        "import_numba": [sys.executable, "-c", "import numba"],
        "one_query": [*HOMSEARCH, "query", protein.sequence, "--index", index.folder],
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
    index = index_of(args, "scope40", args.database)
    labels = read_labels(list(read_proteins(args.database)), "")
    names = [protein.id for protein in read_proteins(args.queries)]
    for name, built in {"whole": index, "compact": part_of(index, range(len(labels)), compact=True)}.items():
        scores = Judgement(
            rank_stored(Searcher(built), list(labels), names, Options(), no_stages, index), names, labels
        ).summary()
        size = sum(shard.bytes for shard in built.manifest.shards) / built.database.lengths.sum()
        show(name, bytes_a_residue=size, **{k: scores[k] for k in ("roc1", "fdr@0.01", "found@0.01")})


def memory(args):
    """Building from ten E. coli proteomes' worth of residues. Each sequence recurs, to spare the hours."""
    proteins = list(read_proteins(args.data / ECOLI))[:440]
    copies = (Protein(f"{p.id}.{k}", p.sequence) for k in range(100) for p in proteins)
    words = "build-index", write_fasta(args.work / "copies.fa", copies), "--force", "--model", args.model
    shutil.rmtree(args.work / "copies", ignore_errors=True)
    show("build", **peak(*HOMSEARCH, *words, "--index", args.work / "copies"))


CHECKS = {
    check.__name__: check
    for check in (
        encoder, models, kernel, search, all_against_all, proteome, workflows, long_queries, start, first_run,
        avx2, compact, memory,
    )
}  # fmt: skip

if __name__ == "__main__":
    args = arguments(__doc__, CHECKS)
    for check in args.checks:
        CHECKS[check](args)
