"""Changing an index: new shards go in beside the old ones, and the manifest changes last."""

import hashlib
import logging
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from itertools import tee
from pathlib import Path

import filelock
import numpy as np

from homsearch.index.database import Database
from homsearch.index.manifest import MANIFEST, OWN_MODEL, UNFINISHED, Manifest, write_manifest
from homsearch.index.neighbours import EXACT_WINDOWS
from homsearch.index.shard import Shard, write_shard, write_shard_without_vectors
from homsearch.index.spool import Spool
from homsearch.io.sequences import Protein, Skipped, first_few
from homsearch.models.codebook import learn_codebook
from homsearch.models.embedding import Embedding
from homsearch.models.encoder import Encoder
from homsearch.models.model import Model
from homsearch.models.remote import RemoteEncoder
from homsearch.runtime.errors import BadIndexError
from homsearch.runtime.files import PARTIAL
from homsearch.runtime.parallel import Progress, in_batches
from homsearch.stats.decoys import fit_decoy_tail

log = logging.getLogger(__name__)
LOCK = ".lock"
SHARD_RESIDUES = (250_000, 8_000_000)  # A kill loses one shard's work; a shard is built in memory.
PLAIN_SHARD_BYTES = 64 << 20  # Without vectors a shard is written in a second, so it can be large.
REMEMBERED_RESIDUES = 8_000_000  # Of sequences that occur again in a later shard.
_OURS = re.compile(
    r"shard-[0-9a-f]{24}\.h5|neighbours-([0-9a-f]{8}|new)\.faiss|(model|searches)-[0-9a-f]{32}"
)
_LEFTOVER = re.compile(rf"({_OURS.pattern}|{MANIFEST}|{UNFINISHED})\.\d+\{PARTIAL}|{LOCK}")


def holds_anything(folder: Path) -> bool:
    """Scratch files of a killed run do not count."""
    return folder.is_dir() and any(not _LEFTOVER.fullmatch(path.name) for path in folder.iterdir())


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Hold the folder's lock, and explain a failed write."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder / LOCK, blocking=False):
            yield
    except filelock.Timeout:
        raise BadIndexError(
            f"another homsearch is writing {folder}; wait for it, or choose another --index"
        ) from None
    except OSError as error:
        raise BadIndexError(
            f"cannot write {folder}: {error.strerror}; finished work is kept, so fix that and run this again"
        ) from None


@dataclass
class _Plan:
    """A shard, the sequences that are embedded for it, and those of them that a later shard needs."""

    path: Path
    proteins: list[Protein]
    residues: int
    finished: Shard | None = None
    new: list[str] = field(default_factory=list)
    remember: list[str] = field(default_factory=list)


class Writer:
    def __init__(
        self,
        folder: Path,
        model: Model,
        encoder: Encoder | RemoteEncoder | None,
        threads: int,
        compact: bool = False,
    ) -> None:
        self.folder, self.model, self.encoder, self.threads = folder, model, encoder, threads
        self.compact = compact

    def _path(self, proteins: Sequence[Protein]) -> Path:
        """A shard is named by its content, so a second run finds the finished ones."""
        digest = hashlib.sha256(self._name.encode())
        for protein in proteins:
            digest.update(f"{protein.id} {protein.sequence} {protein.description}\n".encode())
        return self.folder / f"shard-{digest.hexdigest()[:24]}.h5"

    @cached_property
    def _name(self) -> str:
        return self.model.checksum + " compact" * self.compact

    @cached_property
    def codebooks(self) -> list[np.ndarray]:
        """From the model's panel, so that a protein's codes do not depend on its shard."""
        if not self.compact:
            return []
        part = self.model.part("null")
        return [
            part["codebook"] if "codebook" in part else learn_codebook(part["residues"]),
            learn_codebook(part["windows"]),
        ]

    def _plans(self, spool: Spool) -> Iterator[_Plan]:
        size = min(max(spool.residues // 100, SHARD_RESIDUES[0]), SHARD_RESIDUES[1])
        repeated = spool.repeated()
        remembered, room = set[str](), REMEMBERED_RESIDUES
        for proteins in in_batches(spool, lambda protein: len(protein.sequence), size):
            plan = _Plan(self._path(proteins), proteins, sum(len(protein.sequence) for protein in proteins))
            with suppress(BadIndexError):
                # The encoder looks ahead past all finished shards, so they must not keep their proteins.
                plan.finished, plan.proteins = Shard(plan.path).verified(), []
            if not plan.finished:
                plan.new = list(dict.fromkeys(p.sequence for p in proteins if p.sequence not in remembered))
            for sequence in plan.new if repeated else ():
                if room > 0 and hash(sequence) in repeated:
                    plan.remember.append(sequence)
                    room -= len(sequence)
            remembered.update(plan.remember)
            yield plan

    def store(self, spool: Spool) -> list[Shard]:
        """Write shards without vectors."""
        shards = []
        for number, (headers, sequences) in enumerate(spool.chunks(PLAIN_SHARD_BYTES)):
            digest = hashlib.sha256(f"{spool.digest} {PLAIN_SHARD_BYTES} {number}".encode()).hexdigest()
            write_shard_without_vectors(path := self.folder / f"shard-{digest[:24]}.h5", headers, sequences)
            shards.append(Shard(path))
        return shards

    def embed(self, spool: Spool, progress: Progress) -> list[Shard]:
        """Write the shards that are missing. Identical sequences are embedded once."""
        assert self.encoder
        plans, ahead = tee(self._plans(spool))  # The encoder goes on while a shard is written.
        embeddings = self.encoder.encode((sequence for plan in ahead for sequence in plan.new), self.threads)
        shards, done, total, remembered = [], 0, spool.residues, dict[str, Embedding]()
        for plan in plans:
            total -= plan.residues - sum(map(len, plan.new))
            fresh = {}
            for sequence, embedding in zip(plan.new, embeddings, strict=False):
                fresh[sequence], done = embedding, done + len(sequence)
                progress(done, total)
            # Copies, as an embedding keeps its whole batch alive.
            remembered |= {
                s: Embedding(fresh[s].residues.copy(), fresh[s].windows.copy()) for s in plan.remember
            }
            if not plan.finished:
                vectors = [fresh.get(p.sequence) or remembered[p.sequence] for p in plan.proteins]
                write_shard(plan.path, plan.proteins, vectors, self.codebooks)
            shards.append(plan.finished or Shard(plan.path))
            plan.proteins, plan.new = [], []  # `tee` holds on to dozens of plans.
        next(embeddings, None)  # Lets the encoder wind up.
        return shards

    def commit(self, shards: Sequence[Shard], inputs: str, skipped: list[Skipped]) -> None:
        """Calibrate, make these shards the index, and remove what it no longer needs."""
        model, database = self.model, Database(shards)
        decoys = None
        if not model.kind.aligns and (encoder := self.encoder):
            encode = partial(encoder.encode, threads=self.threads)
            decoys = asdict(fit_decoy_tail(database.read, len(database), encode, model))
        neighbours = None
        if (
            model.kind.metric == "cosine"
            and all(shard.entry.has_vectors for shard in shards)
            and sum(len(shard.data["windows"]) for shard in shards) > EXACT_WINDOWS
        ):
            from homsearch.index.inverted import write_inverted_lists

            neighbours = write_inverted_lists(self.folder, shards, self.threads)
        entries, own_model = [shard.entry for shard in shards], OWN_MODEL.format(checksum=model.checksum)
        if model.name is None:
            model.save(self.folder / own_model)
        fields = inputs, entries, neighbours, decoys, skipped, model.kind.metric, self.compact
        write_manifest(self.folder, Manifest(model.name, model.checksum, *fields))
        needed = {LOCK, own_model, neighbours and neighbours["file"], *(entry.file for entry in entries)}
        needed.add(model.settings.get("searches"))
        for path in self.folder.iterdir():
            ours = path.name == UNFINISHED or _OURS.fullmatch(path.name) or _LEFTOVER.fullmatch(path.name)
            if ours and path.name not in needed:
                with suppress(OSError):  # Windows keeps a file that a reader has mapped.
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
        if repeats := list(database.repeats):
            names = first_few([database.protein(number).id for number in sorted(repeats)[:6]])
            log.warning(
                "%d identifier(s) occur more than once and get a number in hits: %s", len(repeats), names
            )
