"""Writing one vector for each protein, in the layout of UniProt's embedding files."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

from homsearch.index.manifest import MANIFEST
from homsearch.index.reader import Index, index_among
from homsearch.io.sequences import Source, Sources, as_list, read_proteins
from homsearch.models.embedding import Embedding
from homsearch.models.encoder import Encoder
from homsearch.models.idr.finding import regions_of
from homsearch.models.model import Model, load_model
from homsearch.runtime.devices import every_device
from homsearch.runtime.files import replacing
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
    model: str | Path = "default",
    regions: Source | None = None,
    find_regions: bool = False,
    device: str = "auto",
    threads: int | None = None,
    progress: Stages = no_stages,
) -> int:
    """Write pooled vectors, or a convolutional model's 512 features, to HDF5, and return their number.

    `sources` may be an index, and so may `model`. A dataset's name is the identifier with `_` for `/`;
    its attribute `original_id` has the identifier itself.
    """
    index = index_among(sources := as_list(sources))
    if index:
        loaded, proteins = index.model, [index.database.read(k)[0] for k in range(len(index.database))]
    else:
        loaded = Index(model).model if Path(model, MANIFEST).is_file() else load_model(model)
        proteins = list(regions_of(read_proteins(sources), regions, find_regions, loaded.kind.takes_regions))
    sequences = [protein.sequence for protein in proteins]
    workers = thread_count(threads)
    vectors = loaded.kind.exported(
        loaded, sequences, _embeddings(sequences, loaded, index, device, workers), workers
    )
    report = progress("vectors")
    with replacing(Path(output)) as path, path.open("w+b") as raw, h5py.File(raw, "w") as file:
        for done, (protein, vector) in enumerate(zip(proteins, vectors, strict=True), 1):
            name = stem = "_" if protein.id == "." else protein.id.replace("/", "_")
            turn = 1
            while name in file:
                name = f"{stem}#{(turn := turn + 1)}"
            file.create_dataset(name, data=vector.astype(np.float32)).attrs["original_id"] = protein.id
            report(done, len(proteins))
    return len(proteins)
