"""The inner loop of a matrix product, for numba kernels: a tile of sums that stays in registers."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from homsearch.runtime import simd
from homsearch.runtime.simd import LANES, Lowering, Vector, call, intrinsic, shuffle

COLUMNS = 2 * LANES  # Of a tile: two registers.


def _emit_multiply_add(builder: Any, total: Any, a: Any, b: Any) -> Any:
    return call(builder, f"llvm.fmuladd.v{LANES}f32", total.type, a, b, total)


_STEPS = {types.int8: simd.emit_small_dot4, types.int16: simd.emit_dot2, types.float32: _emit_multiply_add}


def _repeat(builder: Any, count: Any, values: list[Any], step: Callable[..., list[Any]]) -> list[Any]:
    """Replace `values` by `step(number, values)`, `count` times and at least once."""
    before = builder.block
    body = builder.append_basic_block("tile")
    after = builder.append_basic_block("tile.end")
    builder.branch(body)
    builder.position_at_end(body)
    initial = [count.type(0), *values]
    current = [builder.phi(value.type) for value in initial]
    following = [builder.add(current[0], count.type(1)), *step(current[0], current[1:])]
    for phi, first, later in zip(current, initial, following, strict=True):
        phi.add_incoming(first, before)
        phi.add_incoming(later, body)
    builder.cbranch(builder.icmp_signed("<", following[0], count), body, after)
    builder.position_at_end(after)
    return following[1:]


@intrinsic(prefer_literal=True)
def tile_product(
    _: Any,
    rows: Any,
    start: Any,
    count: Any,
    columns: Any,
    at: Any,
    words: Any,
    layout: Any,
    out: Any,
    to: Any,
    adds: Any,
) -> Lowering:
    """Write `rows` x COLUMNS sums to the floats `out[to:]`, or add them to those if `adds`.

    Each sum is `start[c]` plus the products of `count` pairs of 32-bit words.
    Step t pairs word `at + t * COLUMNS + c` of `columns` with word `first + r * row_step + t * step` of
    `words`, where `layout` is (first, row_step, step). The type of `columns` says what a word holds: a float,
    two 16-bit numbers, or four bytes as `small_dot4` takes them.
    """
    emit = _STEPS[columns.dtype]

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        register = Vector(start.dtype, LANES)
        lanes = context.get_value_type(register)
        first, row_step, step = cgutils.unpack_tuple(builder, args[6])
        number = step.type

        def pointer(kind: Any, array: Any, offset: Any) -> Any:
            data = context.make_array(kind)(context, builder, array).data
            return builder.gep(builder.bitcast(data, lanes.element.as_pointer()), [offset])

        wide = pointer(columns, args[3], args[4])
        offsets = (builder.add(first, builder.mul(row_step, number(r))) for r in range(rows.literal_value))
        narrow = [pointer(words, args[5], offset) for offset in offsets]

        def add_products(t: Any, sums: list[Any]) -> list[Any]:
            here = builder.bitcast(builder.gep(wide, [builder.mul(t, number(COLUMNS))]), lanes.as_pointer())
            halves = [builder.load(builder.gep(here, [number(k)]), align=4) for k in (0, 1)]
            added = []
            for r, row in enumerate(narrow):
                word = builder.load(builder.gep(row, [builder.mul(t, step)]))
                word = simd.spread(context, builder, word, start.dtype, register)
                added += [emit(builder, sums[2 * r + k], halves[k], word) for k in (0, 1)]
            return added

        starts = [shuffle(builder, args[1], args[1], range(k, k + LANES)) for k in (0, LANES)]
        sums = _repeat(builder, args[2], starts * rows.literal_value, add_products)
        if columns.dtype == types.int8:
            sums = [simd.emit_widened(builder, part) for part in sums]
        floats = ir.VectorType(ir.FloatType(), LANES)
        if lanes != floats:
            sums = [builder.sitofp(part, floats) for part in sums]
        target = builder.bitcast(pointer(out, args[7], args[8]), floats.as_pointer())
        places = [builder.gep(target, [number(k)]) for k in range(len(sums))]
        with builder.if_else(args[9]) as (adding, writing):
            with adding:
                for part, place in zip(sums, places, strict=True):
                    builder.store(builder.fadd(part, builder.load(place, align=4)), place, align=4)
            with writing:
                for part, place in zip(sums, places, strict=True):
                    builder.store(part, place, align=4)

    size = types.intp
    return types.none(
        rows, start, size, columns, size, words, types.UniTuple(size, 3), out, size, types.bool
    ), lower


@intrinsic
def pair_up(_: Any, low: Any, high: Any) -> Lowering:
    """Round two vectors of floats to the 16-bit halves of a vector of words. They must fit."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = ir.VectorType(ir.IntType(32), low.size)
        rounder = args[0].type([simd.ROUNDER] * low.size)
        a, b = (builder.bitcast(builder.fadd(value, rounder, flags=("contract",)), words) for value in args)
        return builder.or_(
            builder.and_(a, words([0xFFFF] * low.size)), builder.shl(b, words([16] * low.size))
        )

    return Vector(types.int32, low.size)(low, high), lower
