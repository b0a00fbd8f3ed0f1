"""Writing one vector for each protein, in the layout of UniProt's embedding files."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

from homsearch.index.manifest import MANIFEST
from homsearch.index.reader import Index, index_among
from homsearch.io.names import distinct_names
from homsearch.io.sequences import Source, Sources, as_list, read_proteins
from homsearch.models.embedding import Embedding
from homsearch.models.encoder import Encoder
from homsearch.models.idr.finding import regions_of
from homsearch.models.model import Model, load_model
from homsearch.options import DEVICE, MODEL
from homsearch.report.destination import Destination
from homsearch.report.provenance import program
from homsearch.runtime.devices import every_device
from homsearch.runtime.parallel import Stages, no_stages, thread_count


def _embeddings(
    sequences: list[str], model: Model, index: Index | None, device: str, threads: int
) -> Iterator[Embedding]:
    if index:
        yield from (index.database.read(number)[1] for number in range(len(sequences)))
    else:
        yield from Encoder(model, *every_device(device)).encode(sequences, threads)


def embed(
    sources: Sources,
    output: str | Path,
    *,
    model: str | Path = MODEL,
    regions: Source | None = None,
    find_regions: bool = False,
    force: bool = False,
    device: str = DEVICE,
    threads: int | None = None,
    progress: Stages = no_stages,
) -> int:
    """Write pooled vectors, or a convolutional model's 512 features, to HDF5, and return their number.

    `sources` may be an index, and so may `model`. A dataset's name is the identifier with `_` for `/`;
    its attribute `original_id` has the identifier itself.

    >>> homsearch.embed("proteins.fa", "vectors.h5", model="fast")
    6

    Raises:
        OutputError: As `write_results` does.
    """
    sources = as_list(sources)
    index = index_among(sources)
    destination = Destination(output, [*sources, regions, *(index.sources if index else ())], force=force)
    workers = thread_count(threads)
    if index:
        index.check_sources()
        index.require_vectors()
        loaded = index.model
        proteins = [index.database.protein(number) for number in range(len(index.database))]
    else:
        loaded = Index(model).model if Path(model, MANIFEST).is_file() else load_model(model)
        proteins = list(regions_of(read_proteins(sources), regions, find_regions, loaded.kind.takes_regions))
    sequences = [protein.sequence for protein in proteins]
    embeddings = _embeddings(sequences, loaded, index, device, workers)
    vectors = loaded.kind.exported(loaded, sequences, embeddings, workers)
    # HDF5 reads "/" and "." as parts of a path.
    names = distinct_names(["_" if p.id == "." else p.id.replace("/", "_") for p in proteins])
    report = progress("vectors")
    with destination.open(seekable=True) as raw, h5py.File(raw, "w") as file:
        file.attrs.update(
            program=program(), model=f"{loaded.name or 'trained by the user'} ({loaded.checksum})"
        )
        for done, (name, protein, vector) in enumerate(zip(names, proteins, vectors, strict=True), 1):
            file.create_dataset(name, data=vector.astype(np.float32)).attrs["original_id"] = protein.id
            report(done, len(proteins))
    return len(proteins)
