"""Explicit vectors for numba kernels.

LLVM cannot vectorise a recurrence or keep a tile in registers by itself. These intrinsics emit its
portable vector instructions, so one kernel compiles for AVX-512, AVX2 and NEON. Arrays must be
C-contiguous, and offsets count elements from the array's start, with no bounds check.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils, codegen, config
from numba.extending import models, overload, register_model

from homsearch.runtime.kernels import inline

# NUMBA_CPU_FEATURES=+avx2 with NUMBA_CPU_NAME=haswell exercises the paths of older processors.
_FEATURES = getattr(config, "CPU_FEATURES", None)
if _FEATURES is None:
    _FEATURES = codegen.get_host_cpu_features()  # Less those that NUMBA_ENABLE_AVX=0 turns off.
FLAGS = set(_FEATURES.split(","))
LANES = 16 if "+avx512f" in FLAGS else 8
HAS_VNNI = ("+avx512vnni" if LANES == 16 else "+avxvnni") in FLAGS
PLAIN_AVX2 = "+avx2" in FLAGS and LANES == 8 and not HAS_VNNI
HAS_BF16 = "+avx512bf16" in FLAGS

intrinsic: Any = extending.intrinsic
_I32 = ir.IntType(32)
Lowering = tuple[Any, Callable[..., Any]]


class Vector(types.Type):
    """The numba type of `size` lanes."""

    def __init__(self, dtype: Any, size: int) -> None:
        self.dtype, self.size = dtype, size
        super().__init__(f"Vector({dtype}, {size})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.size))


def shuffle(builder: Any, a: Any, b: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_I32, len(lanes)), lanes))


def _spread(context: Any, builder: Any, value: Any, source: Any, vector: Vector) -> Any:
    if isinstance(source, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), None)
    one = builder.insert_element(empty, context.cast(builder, value, source, vector.dtype), _I32(0))
    return shuffle(builder, one, one, [0] * vector.size)


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _pointer(context: Any, builder: Any, signature: Any, args: Any, vector: Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), context.get_value_type(vector).as_pointer())


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, size: Any) -> Lowering:
    """A float vector with `value` in each lane. `size` is a compile-time constant."""
    vector = Vector(types.float32, size.literal_value)
    return vector(value, size), lambda c, b, s, args: _spread(c, b, args[0], s.args[0], vector)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, size: Any) -> Lowering:
    vector = Vector(array.dtype, size.literal_value)
    return vector(array, offset, size), lambda c, b, s, args: b.load(_pointer(c, b, s, args, vector), align=1)


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Lowering:
    """Write a vector's bits. Floats going into an array of bytes are rounded instead, and must fit."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value, target = args[2], Vector(array.dtype, vector.size)
        if array.dtype.bitwidth == 8 and vector.dtype == types.float32:
            value = call(builder, f"llvm.rint.v{vector.size}f32", value.type, value)
            value = builder.fptosi(value, ir.VectorType(_I32, vector.size))
            value = builder.trunc(value, context.get_value_type(target))
        value = builder.bitcast(value, context.get_value_type(target))
        builder.store(value, _pointer(context, builder, signature, args, target), align=1)

    return types.none(array, offset, vector), lower


def lanewise(emit: Callable[..., Any]) -> Any:
    """Make a two-operand intrinsic that spreads a scalar second operand."""

    @intrinsic
    def operation(_: Any, a: Any, b: Any) -> Lowering:
        return a(a, b), lambda c, builder, s, args: emit(
            builder, args[0], _spread(c, builder, args[1], s.args[1], a)
        )

    return operation


def _overload(symbol: Any, instruction: str) -> None:
    # "contract" lets a * b + c become one fused multiply-add.
    operation = lanewise(lambda b, x, y: getattr(b, instruction)(x, y, flags=("contract",)))

    @overload(symbol)
    def _(a, b):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        return (lambda a, b: operation(a, b)) if isinstance(a, Vector) else None


_overload(operator.add, "fadd")
_overload(operator.sub, "fsub")
_overload(operator.mul, "fmul")
_overload(operator.truediv, "fdiv")
maximum = lanewise(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
minimum = lanewise(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))


def _reduction(name: str, *start: Any) -> Any:
    @intrinsic
    def reduce(_: Any, vector: Any) -> Lowering:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            function = f"llvm.vector.reduce.{name}.v{vector.size}f32"
            result = call(builder, function, ir.FloatType(), *start, args[0])
            result.fastmath.add("fast")
            return result

        return types.float32(vector), lower

    return reduce


lane_max = _reduction("fmax")
lane_sum = _reduction("fadd", ir.FloatType()(0))


@intrinsic(prefer_literal=True)
def shift(_: Any, vector: Any, fill: Any, by: Any) -> Lowering:
    """Move every lane up `by` places; the lowest take their values from `fill`."""
    lanes = [i - by.literal_value if i >= by.literal_value else vector.size + i for i in range(vector.size)]
    return vector(vector, fill, by), lambda c, b, s, args: shuffle(b, args[0], args[1], lanes)


@intrinsic
def hadamard(_: Any, vector: Any) -> Lowering:
    """The Walsh-Hadamard transform across lanes, without scaling."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, lanes = args[0], range(vector.size)
        for bit in (1 << power for power in range(vector.size.bit_length() - 1)):
            partner = shuffle(builder, value, value, (i ^ bit for i in lanes))
            signs = ir.Constant(value.type, [-1.0 if i & bit else 1.0 for i in lanes])
            value = call(builder, f"llvm.fmuladd.v{vector.size}f32", value.type, value, signs, partner)
        return value

    return vector(vector), lower


@intrinsic
def transpose(_: Any, source: Any, at: Any, step: Any, target: Any, to: Any, stride: Any) -> Lowering:
    """Copy an 8 x 8 block, turned over. Rows are `step` apart in `source`, `stride` in `target`."""
    row = Vector(source.dtype, 8)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def rows(kind: Any, array: Any, first: Any, gap: Any) -> list[Any]:
            data = context.make_array(kind)(context, builder, array).data
            offsets = (builder.add(first, builder.mul(gap, gap.type(r))) for r in range(8))
            pointer = context.get_value_type(row).as_pointer()
            return [builder.bitcast(builder.gep(data, [offset]), pointer) for offset in offsets]

        block = [builder.load(pointer, align=1) for pointer in rows(source, *args[:3])]
        zips = [[lane // 2 + 8 * (lane % 2) + half for lane in range(8)] for half in (0, 4)]
        for _ in range(3):  # Three perfect shuffles swap the row and column bits.
            block = [shuffle(builder, block[r], block[r + 4], z) for r in range(4) for z in zips]
        for value, pointer in zip(block, rows(target, *args[3:]), strict=True):
            builder.store(value, pointer, align=1)

    return types.none(source, types.intp, types.intp, target, types.intp, types.intp), lower


@intrinsic
def item(_: Any, array: Any, offset: Any) -> Lowering:
    """One element, without the test for a negative index."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return builder.load(builder.gep(data, [args[1]]), align=1)

    return array.dtype(array, types.intp), lower


@intrinsic
def join(_: Any, a: Any, b: Any) -> Lowering:
    """A vector twice as long. LLVM interleaves the work on its parts."""
    return Vector(a.dtype, 2 * a.size)(a, b), lambda c, builder, s, args: shuffle(
        builder, args[0], args[1], range(2 * a.size)
    )


@intrinsic
def to_unsigned(_: Any, vector: Any) -> Lowering:
    """Add 128 to each signed byte of each word."""
    top_bits = [0x80808080] * vector.size
    return vector(vector), lambda c, b, s, args: b.xor(args[0], ir.Constant(args[0].type, top_bits))


@intrinsic
def to_float(_: Any, vector: Any) -> Lowering:
    result = Vector(types.float32, vector.size)
    return result(vector), lambda c, b, s, args: b.sitofp(args[0], c.get_value_type(result))


@intrinsic
def dot4(_: Any, total: Any, signed: Any, unsigned: Any) -> Lowering:
    """Add to each int32 lane the products of its four signed bytes with a word's unsigned four."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result, size = args[0], total.size
        word = _spread(context, builder, builder.bitcast(args[2], _I32), types.int32, total)
        if HAS_VNNI:
            # LLVM 22 changed this intrinsic's operands from words to bytes.
            bytewise = binding.llvm_version_info >= (22,)
            operand = ir.VectorType(ir.IntType(8), 4 * size) if bytewise else result.type
            operands = (builder.bitcast(value, operand) for value in (word, args[1]))
            return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * size}", result.type, result, *operands)
        # Even and odd bytes as 16-bit pairs: the shape that becomes pmaddwd or smlal.
        halves, wide = ir.VectorType(ir.IntType(16), 2 * size), ir.VectorType(_I32, 2 * size)
        eight = ir.Constant(halves, [8] * 2 * size)
        a, b = builder.bitcast(args[1], halves), builder.bitcast(word, halves)
        for x, y in ((builder.shl(a, eight), builder.shl(b, eight)), (a, b)):
            x, y = builder.ashr(x, eight), builder.lshr(y, eight)
            products = builder.mul(builder.sext(x, wide), builder.sext(y, wide))
            even, odd = (shuffle(builder, products, products, range(k, 2 * size, 2)) for k in (0, 1))
            result = builder.add(result, builder.add(even, odd))
        return result

    return total(total, signed, unsigned), lower


_OCTETS, _HALVES = ir.VectorType(ir.IntType(8), 32), ir.VectorType(ir.IntType(16), 16)


@intrinsic
def _dot4_in_halves(_: Any, total: Any, signed: Any, unsigned: Any) -> Lowering:
    """`dot4` with a lane's first and last two products summed apart, in 16 bits that wrap around."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = _spread(context, builder, builder.bitcast(args[2], _I32), types.int32, total)
        operands = (builder.bitcast(value, _OCTETS) for value in (word, args[1]))
        pairs = call(builder, "llvm.x86.avx2.pmadd.ub.sw", _HALVES, *operands)
        return builder.bitcast(builder.add(builder.bitcast(args[0], _HALVES), pairs), word.type)

    return total(total, signed, unsigned), lower


# With plain AVX2, 16-bit sums take half as many multiplications. They are exact if each pair of signed
# bytes is within 2 * SMALL_BYTE together, and each half's final sum fits. Read them with `widen`.
small_dot4, SMALL_BYTE = (_dot4_in_halves, 64) if PLAIN_AVX2 else (dot4, 127)


@intrinsic
def widen(_: Any, total: Any, sums: Any) -> Lowering:
    """Add the sums of `small_dot4` to int32 lanes."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[1]
        if PLAIN_AVX2:
            halves = builder.bitcast(value, _HALVES)
            value = call(builder, "llvm.x86.avx2.pmadd.wd", value.type, halves, _HALVES([1] * 16))
        return builder.add(args[0], value)

    return total(total, sums), lower


@inline
def small_start(first_two: int, last_two: int) -> np.int32:
    """The start for `small_dot4` that undoes `to_unsigned`, from the sums of a lane's signed bytes."""
    if PLAIN_AVX2:
        return np.int32((-128 * first_two & 0xFFFF) | (-128 * last_two << 16))
    return np.int32(-128 * (first_two + last_two))


@intrinsic
def _scale(_: Any, vector: Any, shifted: Any) -> Lowering:
    """Multiply by 2**n, where n sits in the low mantissa bits of `shifted`."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = ir.VectorType(_I32, vector.size)
        exponent = builder.shl(builder.bitcast(args[1], words), ir.Constant(words, [23] * vector.size))
        return builder.bitcast(builder.add(builder.bitcast(args[0], words), exponent), args[0].type)

    return vector(vector, shifted), lower


@inline
def exp2(x: Any) -> Any:
    """2**x within a relative 1e-4, for x between -125 and 125."""
    shifted = x + 12582912.0  # 1.5 * 2**23: the sum's last place is 1, so it rounds x.
    f = x - (shifted - 12582912.0)
    return _scale(((f * 0.05517167 + 0.24261113) * f + 0.69326097) * f + 0.99992806, shifted)


@inline
def aligned_empty(size: int) -> Any:
    """A float32 array that starts on a cache line, so no vector straddles two."""
    raw = np.empty(size + 16, np.float32)
    skip = (16 - np.int64(raw.ctypes.data) // 4 % 16) % 16
    return raw[skip : skip + size]
