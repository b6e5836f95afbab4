"""SciPy's update of one row or one column of a block, as vector code.

The roots set the pace. Each square is computed a few vectors ahead, so that no root waits for one.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ...formulas.methods import METHODS
from ...formulas.value import Op, Value
from ..lanes import DOUBLE, INT32, INT64, Lanes, call_intrinsic, load_lanes, splat, store_lanes
from ..machine import has_fused_add, host_has
from ..vector import METHOD_CODES
from .shapes import STRIDE

_AHEAD = 16  # cells
_FLOATS = types.CPointer(types.float64)


class _Square(Lanes):
    """Traces an update up to its root, for distances that are at least the height and not tiny.

    No square is negative then. Nor does dividing by a count need the divider, which the roots keep
    busy: the estimate's remainder is exact, so the corrected quotient is off by far less than the
    1/(2·count) ulp that separate it from a rounding boundary.
    """

    def __init__(self, builder: ir.IRBuilder, code: Any, is_count: bool = False) -> None:
        super().__init__(builder, code)
        self.is_count = is_count

    def emit(self, op: Op, *operands: Value | float) -> Any:
        plain, counts = super().emit, [getattr(x, "is_count", False) for x in operands]
        if op in ("sqrt", "where"):  # the root, and its guard against a negative square
            return operands[-1]
        if op != "div" or not counts[1] or not has_fused_add():
            return _Square(self.builder, plain(op, *operands).code, op == "add" and all(counts))
        x, count = operands
        inverse = plain("div", 1.0, count)
        estimate = plain("mul", x, inverse)
        remainder = plain("fma", estimate, plain("mul", count, -1.0), x)
        return _Square(self.builder, plain("fma", remainder, inverse, estimate).code)


@intrinsic
def merge_lines(_: Any, method: Any, side: Any, lines: Any, merge: Any) -> Any:
    """Merge a line into another: rows on side 0, columns on side 1. Spare lanes are written too.

    `lines` points to those two and to the sizes across; `merge` is (their length, height, nx, ny).
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        operands = [cgutils.unpack_tuple(builder, packed) for packed in args[2:]]
        for name in (name for name in METHODS if METHODS[name].euclidean):
            is_method = builder.icmp_signed("==", args[0], INT64(METHOD_CODES[name]))
            for along, stride in enumerate((1, STRIDE)):
                is_side = builder.icmp_signed("==", args[1], INT64(along))
                with builder.if_then(builder.and_(is_method, is_side)):
                    _loop(builder, METHODS[name].update, stride, *operands)

    details = types.Tuple([types.int64, *[types.float64] * 3])
    return types.void(types.int64, types.int64, types.UniTuple(_FLOATS, 3), details), build


def _loop(builder: Any, update: Any, stride: int, lines: Any, merge: Any) -> None:
    (x, y, others), width = lines, 8 if host_has("avx512f") else 4
    h, nx, ny = (_Square(builder, splat(builder, merge[k], width), k > 1) for k in (1, 2, 3))

    def square(j: Any) -> Any:
        a, b = (_Square(builder, _read(builder, line, j, stride, width)) for line in (x, y))
        return update(a, b, h, nx, ny, _Square(builder, load_lanes(builder, others, j, width))).code

    def finish(j: Any, cell: Any) -> None:
        _write(builder, x, j, stride, call_intrinsic(builder, "sqrt", builder.load(cell)))

    queue = [cgutils.alloca_once_value(builder, square(INT64(j))) for j in range(0, _AHEAD, width)]
    rest = builder.and_(builder.add(merge[0], INT64(width - 1 - _AHEAD)), INT64(-width))
    rest = builder.select(builder.icmp_signed("<", rest, INT64(0)), INT64(0), rest)
    with cgutils.for_range_slice(builder, INT64(0), rest, INT64(width)) as (j, _):
        finish(j, queue[0])
        coming = [*map(builder.load, queue[1:]), square(builder.add(j, INT64(_AHEAD)))]
        for cell, value in zip(queue, coming, strict=True):
            builder.store(value, cell)
    for k, cell in enumerate(queue):
        finish(builder.add(rest, INT64(k * width)), cell)


def _write(builder: Any, line: Any, j: Any, stride: int, vector: Any) -> None:
    if stride == 1:
        store_lanes(builder, line, j, vector)
        return
    for lane, cell in enumerate(_cells(builder, line, j, vector.type.count)):
        builder.store(builder.extract_element(vector, INT32(lane)), cell)


def _read(builder: Any, line: Any, j: Any, stride: int, width: int) -> Any:
    if stride == 1:
        return load_lanes(builder, line, j, width)
    vector = ir.VectorType(DOUBLE, width)(ir.Undefined)
    for lane, cell in enumerate(_cells(builder, line, j, width)):
        vector = builder.insert_element(vector, builder.load(cell), INT32(lane))
    return vector


def _cells(builder: Any, column: Any, j: Any, width: int) -> list[Any]:
    first = builder.gep(column, [builder.mul(j, INT64(STRIDE))])
    return [builder.gep(first, [INT64(lane * STRIDE)]) for lane in range(width)]
