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
from numba.extending import lower_builtin, models, register_model, type_callable

from homsearch.runtime.kernels import kernel

# NUMBA_CPU_FEATURES=+avx2 with NUMBA_CPU_NAME=haswell exercises the paths of older processors.
_FEATURES = getattr(config, "CPU_FEATURES", None)
if _FEATURES is None:
    _FEATURES = codegen.get_host_cpu_features()  # Less those that NUMBA_ENABLE_AVX=0 turns off.
FLAGS = set(_FEATURES.split(","))
LANES = 16 if "+avx512f" in FLAGS else 8
HAS_VNNI = ("+avx512vnni" if LANES == 16 else "+avxvnni") in FLAGS
PLAIN_AVX2 = "+avx2" in FLAGS and LANES == 8 and not HAS_VNNI
HAS_BF16 = "+avx512bf16" in FLAGS

ROUNDER = 1.5 * 2**23  # Added to a float32, this leaves the nearest whole number in the sum's low bits.
_EXP2_TERMS = (0.05517167, 0.24261113, 0.69326097, 0.99992806)  # Of 2**x between -0.5 and 0.5.

intrinsic: Any = extending.intrinsic
_I32 = ir.IntType(32)
Lowering = tuple[Any, Callable[..., Any]]


class Vector(types.Type):
    """The numba type of `size` lanes."""

    def __init__(self, dtype: Any, size: int) -> None:
        self.dtype = dtype
        self.size = size
        super().__init__(f"Vector({dtype}, {size})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.size))


def shuffle(builder: Any, a: Any, b: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_I32, len(lanes)), lanes))


def spread(context: Any, builder: Any, value: Any, source: Any, vector: Vector) -> Any:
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
    return vector(value, size), lambda c, b, s, args: spread(c, b, args[0], s.args[0], vector)


@intrinsic(prefer_literal=True)
def zeros(_: Any, array: Any, size: Any) -> Lowering:
    """A vector of the array's type."""
    vector = Vector(array.dtype, size.literal_value)
    return vector(array, size), lambda c, b, s, args: c.get_value_type(vector)(None)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, size: Any) -> Lowering:
    vector = Vector(array.dtype, size.literal_value)
    return vector(array, offset, size), lambda c, b, s, args: b.load(_pointer(c, b, s, args, vector), align=1)


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Lowering:
    """Write a vector's bits. Floats going into an array of bytes are rounded instead, and must fit."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value = args[2]
        target = Vector(array.dtype, vector.size)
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
            builder, args[0], spread(c, builder, args[1], s.args[1], a)
        )

    return operation


def _define(symbol: Any, instruction: str) -> None:
    """Give vectors of floats an operator, whose second operand may be a scalar."""
    type_callable(symbol)(lambda _: lambda a, b: a if isinstance(a, Vector) else None)

    @lower_builtin(symbol, Vector, types.Any)
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, other = signature.args
        operands = args[0], spread(context, builder, args[1], other, vector)
        # "contract" lets a * b + c become one fused multiply-add.
        return getattr(builder, instruction)(*operands, flags=("contract",))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
maximum = lanewise(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
minimum = lanewise(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))


@intrinsic
def absolute(_: Any, vector: Any) -> Lowering:
    name = f"llvm.fabs.v{vector.size}f32"
    return vector(vector), lambda c, b, s, args: call(b, name, args[0].type, args[0])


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
        value = args[0]
        lanes = range(vector.size)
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


def _as_lanes(builder: Any, value: Any, bits: int) -> Any:
    """The bits of a vector of words, as narrower lanes."""
    return builder.bitcast(value, ir.VectorType(ir.IntType(bits), value.type.count * 32 // bits))


def _add_pairs(builder: Any, total: Any, a: Any, b: Any) -> Any:
    """Add to each word the products of two pairs of 16-bit lanes, in the form that LLVM makes pmaddwd of."""
    wide = ir.VectorType(_I32, a.type.count)
    products = builder.mul(builder.sext(a, wide), builder.sext(b, wide))
    even, odd = (shuffle(builder, products, products, range(k, wide.count, 2)) for k in (0, 1))
    return builder.add(total, builder.add(even, odd))


def _vnni(builder: Any, name: str, bits: int, total: Any, a: Any, b: Any) -> Any:
    if binding.llvm_version_info >= (22,):  # Earlier versions take these operands as words.
        a, b = _as_lanes(builder, a, bits), _as_lanes(builder, b, bits)
    return call(builder, f"llvm.x86.avx512.{name}.{32 * total.type.count}", total.type, total, a, b)


def emit_dot2(builder: Any, total: Any, a: Any, b: Any) -> Any:
    """Add to each word of `total` the products of the two signed halves of that word in `a` and `b`."""
    if HAS_VNNI:
        return _vnni(builder, "vpdpwssd", 16, total, a, b)
    return _add_pairs(builder, total, _as_lanes(builder, a, 16), _as_lanes(builder, b, 16))


def _emit_dot4(builder: Any, total: Any, signed: Any, unsigned: Any) -> Any:
    if HAS_VNNI:
        return _vnni(builder, "vpdpbusd", 8, total, unsigned, signed)
    a, b = _as_lanes(builder, signed, 16), _as_lanes(builder, unsigned, 16)
    eight = a.type([8] * a.type.count)
    for x, y in ((builder.shl(a, eight), builder.shl(b, eight)), (a, b)):  # Even bytes, then odd ones.
        total = _add_pairs(builder, total, builder.ashr(x, eight), builder.lshr(y, eight))
    return total


def _emit_dot4_in_halves(builder: Any, total: Any, signed: Any, unsigned: Any) -> Any:
    """A lane's first and last two products are summed apart, in 16 bits that wrap around."""
    halves = _as_lanes(builder, total, 16)
    operands = (_as_lanes(builder, value, 8) for value in (unsigned, signed))
    pairs = call(builder, "llvm.x86.avx2.pmadd.ub.sw", halves.type, *operands)
    return builder.bitcast(builder.add(halves, pairs), total.type)


def _dot_with_word(emit: Callable[..., Any]) -> Any:
    @intrinsic
    def dot(_: Any, total: Any, signed: Any, unsigned: Any) -> Lowering:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            word = spread(context, builder, builder.bitcast(args[2], _I32), types.int32, total)
            return emit(builder, args[0], args[1], word)

        return total(total, signed, unsigned), lower

    return dot


# Adds to each int32 lane the products of its four signed bytes with a word's unsigned four.
dot4 = _dot_with_word(_emit_dot4)
# With plain AVX2, 16-bit sums take half as many multiplications. They are exact if each pair of signed
# bytes is within 2 * SMALL_BYTE together, and each half's final sum fits. Read them with `widen`.
emit_small_dot4 = _emit_dot4_in_halves if PLAIN_AVX2 else _emit_dot4
small_dot4 = _dot_with_word(emit_small_dot4)
SMALL_BYTE = 64 if PLAIN_AVX2 else 127


def emit_widened(builder: Any, sums: Any) -> Any:
    if not PLAIN_AVX2:
        return sums
    halves = _as_lanes(builder, sums, 16)
    return call(builder, "llvm.x86.avx2.pmadd.wd", sums.type, halves, halves.type([1] * 16))


# Adds the sums of `small_dot4` to int32 lanes.
widen = lanewise(lambda builder, total, sums: builder.add(total, emit_widened(builder, sums)))


@intrinsic
def small_start(_: Any, start: Any, signed: Any) -> Lowering:
    """Take from the start of a `small_dot4` sum what `to_unsigned` will add to it through these bytes."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = args[0].type
        negated = builder.bitcast(builder.neg(_as_lanes(builder, args[1], 8)), words)
        return emit_small_dot4(builder, args[0], negated, words([0x80808080] * start.size))

    return start(start, signed), lower


@intrinsic
def exp2(_: Any, vector: Any) -> Lowering:
    """2**x within a relative 1e-4, for x between -125 and 125."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats = args[0].type
        words = ir.VectorType(_I32, vector.size)
        rounder = floats([ROUNDER] * vector.size)
        shifted = builder.fadd(args[0], rounder, flags=("contract",))
        fraction = builder.fsub(args[0], builder.fsub(shifted, rounder), flags=("contract",))
        power, *terms = (floats([term] * vector.size) for term in _EXP2_TERMS)
        for term in terms:
            power = call(builder, f"llvm.fmuladd.v{vector.size}f32", floats, power, fraction, term)
        exponent = builder.shl(builder.bitcast(shifted, words), words([23] * vector.size))
        return builder.bitcast(builder.add(builder.bitcast(power, words), exponent), floats)

    return vector(vector), lower


@kernel
def aligned_empty(size: int) -> Any:
    """A float32 array that starts on a cache line, so no vector straddles two."""
    raw = np.empty(size + 16, np.float32)
    skip = (16 - np.int64(raw.ctypes.data) // 4 % 16) % 16
    return raw[skip : skip + size]
