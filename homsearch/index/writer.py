"""Changing an index: new shards go in beside the old ones, and the manifest changes last."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from itertools import groupby, tee
from pathlib import Path
from typing import Any

import numpy as np

from homsearch.index.annotations import AnnotationFile, Annotations
from homsearch.index.database import Database
from homsearch.index.folder import SHARD_NAME, remove_all_but
from homsearch.index.inverted import write_inverted_lists
from homsearch.index.library import Sequences, StreamEncoder, embed_targets, sequences_of
from homsearch.index.manifest import OWN_MODEL, VECTOR_CACHE, Manifest, manifest_if_any, write_manifest
from homsearch.index.neighbours import EXACT_WINDOWS
from homsearch.index.replaced import set_aside_models, set_aside_proteins
from homsearch.index.shard import Shard, write_shard, write_shard_without_vectors
from homsearch.index.spool import Spool
from homsearch.io.sequences import Protein, Skipped
from homsearch.models.codebook import learn_codebook
from homsearch.models.embedding import Embedding
from homsearch.models.model import Model
from homsearch.runtime.errors import BadIndexError
from homsearch.runtime.parallel import Progress, in_batches
from homsearch.stats.decoys import fit_decoy_tail

SHARD_RESIDUES = (250_000, 8_000_000)  # A kill loses one shard's work; a shard is built in memory.
PLAIN_SHARD_BYTES = 32 << 20  # Without vectors a shard is written in a second, so it can be large.
REMEMBERED_RESIDUES = 8_000_000  # Of sequences that occur again in a later shard.


def _shard_residues(residues: int) -> int:
    """How large to make the shards with vectors, for a database of this size."""
    return min(max(residues // 100, SHARD_RESIDUES[0]), SHARD_RESIDUES[1])


@dataclass
class _Plan:
    """A shard, the sequences that are embedded for it, and those of them that a later shard needs."""

    path: Path
    proteins: list[Protein]
    residues: int
    finished: Shard | None = None
    new: list[Sequences] = field(default_factory=list)
    remember: list[Sequences] = field(default_factory=list)


class Writer:
    """Writes in a folder whose lock the caller holds. Without an encoder, it cannot `embed`."""

    def __init__(
        self,
        folder: Path,
        model: Model,
        encoder: StreamEncoder | None,
        threads: int,
        compact: bool = False,
        enriched_from: dict[str, str] | None = None,
    ) -> None:
        self.folder = folder
        self.model = model
        self.encoder = encoder
        self.threads = threads
        self.compact = compact
        self.enriched_from = enriched_from or {}  # As in the manifest.

    def _path(self, proteins: Sequence[Protein]) -> Path:
        """A shard is named by its content, so a second run finds the finished ones."""
        digest = hashlib.sha256(self._name.encode())
        for protein in proteins:
            digest.update(f"{protein.id} {' '.join(sequences_of(protein))} {protein.description}\n".encode())
        return self.folder / f"shard-{digest.hexdigest()[:24]}.h5"

    @cached_property
    def _name(self) -> str:
        return self.model.checksum + " compact" * self.compact + "".join(self.enriched_from.values())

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

    def _plans(self, spool: Spool, size: int) -> Iterator[_Plan]:
        repeated = spool.repeated()
        remembered = set[Sequences]()
        room = REMEMBERED_RESIDUES
        for proteins in in_batches(spool, lambda protein: len(protein.sequence), size):
            plan = _Plan(self._path(proteins), proteins, sum(len(protein.sequence) for protein in proteins))
            with suppress(BadIndexError):
                # The encoder looks ahead past all finished shards, so they must not keep their proteins.
                plan.finished, plan.proteins = Shard(plan.path).verified(), []
            if not plan.finished:
                plan.new = [
                    new for new in dict.fromkeys(map(sequences_of, proteins)) if new not in remembered
                ]
            for sequences in plan.new if repeated else ():
                if room > 0 and hash(sequences) in repeated:
                    plan.remember.append(sequences)
                    room -= len(sequences[0])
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

    def embed(self, spool: Spool, progress: Progress, shard_residues: int | None = None) -> list[Shard]:
        """Write the shards that are missing. Identical sequences are embedded once."""
        assert self.encoder
        size = shard_residues or _shard_residues(spool.residues)
        plans, ahead = tee(self._plans(spool, size))  # The encoder goes on while a shard is written.
        embeddings = embed_targets(self.encoder, (new for plan in ahead for new in plan.new), self.threads)
        shards = []
        remembered: dict[Sequences, Embedding] = {}
        done, total = 0, spool.residues
        for plan in plans:
            total -= plan.residues - sum(len(sequences[0]) for sequences in plan.new)
            fresh = {}
            for sequences, embedding in zip(plan.new, embeddings, strict=False):
                fresh[sequences] = embedding
                done += len(sequences[0])
                progress(done, total)
            # Copies, as an embedding keeps its whole batch alive.
            remembered |= {
                s: Embedding(fresh[s].residues.copy(), fresh[s].windows.copy()) for s in plan.remember
            }
            if not plan.finished:
                vectors = [fresh.get(key) or remembered[key] for key in map(sequences_of, plan.proteins)]
                write_shard(plan.path, plan.proteins, vectors, self.codebooks)
            shards.append(plan.finished or Shard(plan.path))
            plan.proteins, plan.new = [], []  # `tee` holds on to dozens of plans.
        next(embeddings, None)  # Lets the encoder wind up.
        return shards

    def complete(
        self,
        shards: Sequence[Shard],
        progress: Progress,
        shard_residues: int | None = None,
        *,
        again: bool = False,
    ) -> list[Shard]:
        """The same proteins in the same order. Those without vectors are embedded, or all of them `again`."""
        complete: list[Shard] = []
        for stays, run in groupby(shards, lambda shard: shard.entry.has_vectors and not again):
            if stays:
                complete += run
                continue
            with closing(
                Spool((protein for shard in run for protein in shard.proteins()), self.folder)
            ) as spool:
                complete += self.embed(spool, progress, shard_residues)
        return complete

    def _decoys(self, shards: Sequence[Shard]) -> dict[str, Any] | None:
        """A model that aligns brings its own calibration."""
        if self.model.kind.aligns:
            return None
        assert self.encoder
        database = Database(shards)
        encode = partial(self.encoder.encode, threads=self.threads)
        return asdict(fit_decoy_tail(database.read, len(database), encode, self.model))

    def _inverted_lists(self, shards: Sequence[Shard]) -> dict[str, Any] | None:
        large = sum(len(shard.data["windows"]) for shard in shards) > EXACT_WINDOWS
        if large and self.model.kind.metric == "cosine" and all(shard.entry.has_vectors for shard in shards):
            return write_inverted_lists(self.folder, shards, self.threads)
        return None

    def _annotations_of(self, old: Manifest | None) -> Annotations:
        with suppress(BadIndexError):  # A rebuild is the remedy for damage.
            if old and old.annotations:
                return AnnotationFile(self.folder, old.annotations).content
        return Annotations()

    def commit(
        self,
        shards: Sequence[Shard],
        inputs: str,
        skipped: list[Skipped],
        *,
        origin: str | None = None,
        continues: Manifest | None = None,
        resumes: bool = False,
        annotations: Annotations | None = None,
    ) -> None:
        """Make these shards the index, and remove or set aside what it no longer needs.

        `continues` is the manifest of the index that is being extended. With it, or with `resumes`, unlisted
        shards are the work of a stopped embedding of these proteins, and stay until that is complete.
        Without `annotations`, the records that stay keep theirs.
        """
        shard_residues = _shard_residues(sum(shard.entry.residues for shard in shards))
        if continues and continues.shard_residues and shard_residues < 2 * continues.shard_residues:
            shard_residues = continues.shard_residues
        old = manifest_if_any(self.folder)
        earlier = continues.enriched_from if continues else {}
        manifest = Manifest(
            model=self.model.name,
            model_checksum=self.model.checksum,
            inputs=inputs,
            shards=[shard.entry for shard in shards],
            neighbours=self._inverted_lists(shards),
            decoys=self._decoys(shards),
            skipped=skipped,
            metric=self.model.kind.metric,
            compact=self.compact,
            origin=continues.origin if continues else origin,
            shard_residues=shard_residues,
            enriched_from=self.enriched_from or earlier,
            annotations=(annotations or self._annotations_of(old)).write(self.folder, shards),
        )
        own_model = OWN_MODEL.format(checksum=manifest.model_checksum)
        if self.model.name is None:
            self.model.save(self.folder / own_model)
        set_aside_proteins(self.folder, old, shards)
        write_manifest(self.folder, manifest)
        set_aside_models(self.folder, own_model)
        self._tidy(old, manifest, keep_unlisted=bool(continues or resumes) and not manifest.has_vectors)

    def _tidy(self, old: Manifest | None, new: Manifest, *, keep_unlisted: bool) -> None:
        needed: set[str | None] = {entry.file for entry in new.shards}
        needed |= {entry["file"] for entry in (new.neighbours, new.annotations) if entry}
        needed.add(self.model.settings.get("searches"))
        if old and old.model_checksum == new.model_checksum:
            needed.add(VECTOR_CACHE)  # Its entries are named by their sequences, so they stay valid.
        if keep_unlisted:
            present = {path.name for path in self.folder.iterdir() if SHARD_NAME.fullmatch(path.name)}
            needed |= present - {entry.file for entry in (old.shards if old else ())}
        remove_all_but(self.folder, needed)
