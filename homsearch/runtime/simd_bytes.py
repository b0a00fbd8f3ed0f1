"""Vectors of saturating bytes for numba kernels, as wide as the processor's registers."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from homsearch.runtime.simd import FLAGS, Lowering, Vector, call, intrinsic, lanewise, shuffle

BYTE_LANES = 64 if "+avx512bw" in FLAGS else 32 if "+avx2" in FLAGS else 16
TABLE = 32  # The entries that `look_up` chooses from.
_BYTE = ir.IntType(8)
_BYTES = ir.VectorType(_BYTE, BYTE_LANES)


def _operation(name: str) -> Any:
    return lanewise(lambda builder, a, b: call(builder, f"llvm.{name}.v{BYTE_LANES}i8", _BYTES, a, b))


add, subtract, higher, lower = map(_operation, ("sadd.sat", "ssub.sat", "smax", "smin"))


@intrinsic
def repeat(_: Any, value: Any) -> Lowering:
    """A byte in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        byte = context.cast(builder, args[0], value, types.int8)
        one = builder.insert_element(_BYTES(None), byte, ir.IntType(32)(0))
        return shuffle(builder, one, one, [0] * BYTE_LANES)

    return Vector(types.int8, BYTE_LANES)(value), emit


@intrinsic(prefer_literal=True)
def index_in(_: Any, words: Any, place: Any) -> Lowering:
    """The low five bits of each word's byte number `place`, ready for `look_up`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shifted = builder.lshr(args[0], args[0].type([8 * place.literal_value] * BYTE_LANES))
        return builder.and_(builder.trunc(shifted, _BYTES), _BYTES([TABLE - 1] * BYTE_LANES))

    return Vector(types.int8, BYTE_LANES)(words, place), emit


def _look_up_in_halves(builder: Any, table: Any, index: Any) -> Any:
    """x86's byte shuffle reads 16 entries, and gives 0 where the index has its top bit set."""
    name = {16: "ssse3.pshuf.b.128", 32: "avx2.pshuf.b", 64: "avx512.pshuf.b.512"}[BYTE_LANES]
    found = []
    for first, offset in ((0, 0x70), (16, -16)):
        half = shuffle(builder, table, table, (first + lane % 16 for lane in range(BYTE_LANES)))
        shifted = builder.add(index, _BYTES([offset] * BYTE_LANES))
        found.append(call(builder, f"llvm.x86.{name}", _BYTES, half, shifted))
    return builder.or_(*found)


@intrinsic
def look_up(_: Any, table: Any, index: Any) -> Lowering:
    """Each lane's entry of a vector of TABLE bytes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        entries, wanted = args
        if BYTE_LANES == 64 and "+avx512vbmi" in FLAGS:
            twice = shuffle(builder, entries, entries, range(2 * TABLE))
            return call(builder, "llvm.x86.avx512.permvar.qi.512", _BYTES, twice, wanted)
        if FLAGS & {"+ssse3", "+avx2"}:
            return _look_up_in_halves(builder, entries, wanted)
        if binding.get_process_triple().startswith(("aarch64", "arm64")):
            halves = (shuffle(builder, entries, entries, range(first, first + 16)) for first in (0, 16))
            return call(builder, "llvm.aarch64.neon.tbl2.v16i8", _BYTES, *halves, wanted)
        result = _BYTES(None)
        for lane in map(ir.IntType(32), range(BYTE_LANES)):
            entry = builder.extract_element(entries, builder.extract_element(wanted, lane))
            result = builder.insert_element(result, entry, lane)
        return result

    return index(table, index), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Lowering:
    """Start fetching an element into the cache. The offset may lie outside the array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *map(ir.IntType(32), (0, 3, 1)))

    return types.none(array, types.intp), emit
