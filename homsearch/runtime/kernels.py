"""Compiling numba kernels, and keeping their machine code.

numba's own cache looks only at a kernel's file. Intrinsics and constants from other files are compiled in
too, so after an upgrade it would run old code. Ours is keyed by all the source that a kernel can reach.
"""

import hashlib
import inspect
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, get_origin

import llvmlite
import numba
from numba import types
from numba.core import caching, registry, runtime, serialize
from numba.core.compiler_lock import global_compiler_lock

from homsearch.runtime.cache import cache_folder
from homsearch.runtime.files import replacing
from homsearch.runtime.first_use import announce

# Marks an array that a kernel only reads. One compilation then serves arrays that are read-only and others.
type Const[T] = T
_IMPORT = re.compile(r"^from ([\w.]+) import (\([^)]*|.*)", re.MULTILINE)
_DIGEST_BYTES = 32


@cache
def _source(module: str) -> str:
    return Path(str(sys.modules[module].__file__)).read_text(encoding="utf-8")


def _imports(module: str) -> Iterator[str]:
    """The modules of its own package that `module` imports."""
    for origin, names in _IMPORT.findall(_source(module)):
        if origin.partition(".")[0] == module.partition(".")[0]:
            named = [origin, *(f"{origin}.{name}" for name in re.findall(r"\w+", names))]
            yield from (name for name in named if name in sys.modules)


@cache
def source_digest(module: str) -> str:
    """Of a module, and of all that it imports from its package, directly or not."""
    reached = [module]
    for name in reached:
        reached += sorted(set(_imports(name)) - set(reached))
    return hashlib.sha256("".join(map(_source, reached)).encode()).hexdigest()


@cache
def _announce_once() -> None:
    announce("compilation", "compiling kernels")


class _KernelCache(caching.NullCache):
    """One file for each signature, so that processes which compile at once cannot mix their results."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.format: Any = caching.CompileResultCacheImpl.__new__(caching.CompileResultCacheImpl)

    def _path(self, signature: Any, codegen: Any) -> Path | None:
        function = self.function
        versions = sys.version, numba.__version__, llvmlite.__version__, codegen.magic_tuple()
        key = repr((function.__module__, source_digest(function.__module__), signature, versions))
        folder = cache_folder("kernels")
        return folder and folder / f"{function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:32]}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba's own cache loads all of the compiler here, which takes longer than a search.
        runtime.rtsys.initialize(target_context)
        if path := self._path(sig, target_context.codegen()):
            with suppress(OSError):
                content = path.read_bytes()
                if hashlib.sha256(content[_DIGEST_BYTES:]).digest() == content[:_DIGEST_BYTES]:
                    return self.format.rebuild(target_context, pickle.loads(content[_DIGEST_BYTES:]))
        _announce_once()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        # Dynamic globals are addresses in this process.
        if not cres.library.has_dynamic_globals and (path := self._path(sig, cres.codegen)):
            *parts, environments = self.format.reduce(cres)
            # An environment holds a called function's Python objects. Loading one, even an empty one, imports
            # that function's module, and numba's modules import much of SciPy.
            content = serialize.dumps((*parts, [each for each in environments if each.consts]))
            with suppress(OSError), replacing(path) as temporary:
                temporary.write_bytes(hashlib.sha256(content).digest() + content)


class _Function(registry.CPUDispatcher):
    """Compiled once for arguments that differ only in being constant or read-only.

    numba would compile it again for each such difference. Once it has inlined a call, LLVM makes the
    same use of a constant.
    """

    # numba's type stubs leave these out.
    _cache: Any
    _insert: Any

    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        common = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        super().__init__(function, targetoptions=common | options)
        self._aliases: set[Any] = set()

    @global_compiler_lock
    def compile(self, sig: Any) -> Any:
        parameters = inspect.signature(self.py_func).parameters.values()
        general = tuple(
            kind.copy(readonly=True) if get_origin(parameter.annotation) is Const else types.unliteral(kind)
            for kind, parameter in zip(sig, parameters, strict=True)
        )
        entry_point = super().compile(general)
        # A call from Python is quick only if exactly one entry has its arguments' types.
        if general != sig and sig not in self._aliases:
            self._aliases.add(sig)
            self._insert([kind._code for kind in sig], entry_point, False)
        return entry_point


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on its first call. It runs without the GIL."""
    compiled = _Function(function, nogil=True)
    compiled._cache = _KernelCache(function)
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """A part of the kernels that call it. It cannot make an array, and counts no references to any."""
    return _Function(function, forceinline=True, no_cpython_wrapper=True, _nrt=False)
