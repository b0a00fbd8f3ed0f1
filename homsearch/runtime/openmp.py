"""Using FAISS in a process that may also have torch."""

import os
import sys
from typing import Any


def load_faiss(threads: int = 1) -> Any:
    """The `faiss` module, set to use `threads`. OpenMP keeps that number for each calling thread.

    Outside Linux, the wheels of FAISS and torch each bring an OpenMP runtime. The second one aborts the
    process unless it is told not to, and then crashes if it starts threads of its own.
    """
    if sys.platform != "linux":
        import torch  # noqa: F401  # Its OpenMP must be loaded first, or its own threads would crash later.

        os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")
        threads = 1
    import faiss

    faiss.omp_set_num_threads(threads)
    return faiss
