"""SciPy's update of one row or one column of a block, as vector code.

The root sets the pace. In its shadow, a column is gathered and scattered at little extra cost.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ...formulas.methods import METHODS
from ...formulas.value import Value
from ..lanes import DOUBLE, INT32, INT64, Lanes, code_of, load_lanes, splat, store_lanes
from ..machine import has_fused_add, host_has
from ..vector import METHOD_CODES
from .shapes import STRIDE

#: Stands for centroid's code where no square can underflow.
TAME_CENTROID = len(METHODS)
_RULES = {METHOD_CODES[name]: name for name in ("ward", "centroid", "median")}
_FLOATS = types.CPointer(types.float64)


class _Count(Lanes):
    """A whole number, by which one can divide without the divider, which the root keeps busy.

    The estimate's remainder is exact, so the corrected quotient is off by far less than the
    1/(2·count) ulp that separate it from a rounding boundary.
    """

    def __add__(self, other: Value | float) -> Value:
        return _Count(self.builder, code_of(super().__add__(other)))

    def divide(self, x: Lanes) -> Value:
        inverse = self.emit("div", 1.0, self)
        estimate = x * inverse
        remainder = self.emit("fma", estimate, self * -1.0, x)
        return self.emit("fma", remainder, inverse, estimate)


class _Dividend(Lanes):
    def emit(self, op: Any, *operands: Value | float) -> Lanes:
        last = operands[-1]
        result = last.divide(self) if op == "div" and isinstance(last, _Count) else None
        return _Dividend(self.builder, code_of(result or super().emit(op, *operands)))


@intrinsic
def merge_lines(_: Any, rule: Any, side: Any, x: Any, y: Any, others: Any, merge: Any) -> Any:
    """Merge line y into line x: rows on side 0, columns on side 1. Spare lanes are written too.

    `others` holds the sizes across, and `merge` is (how many of those, height, nx, ny).
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for code in (*_RULES, TAME_CENTROID):
            for along, stride in enumerate((1, STRIDE)):
                chosen = [
                    builder.icmp_signed("==", v, INT64(k))
                    for v, k in ((args[0], code), (args[1], along))
                ]
                with builder.if_then(builder.and_(*chosen)):
                    _loop(builder, code, stride, args[2:5], cgutils.unpack_tuple(builder, args[5]))

    details = types.Tuple([types.int64, *[types.float64] * 3])
    return types.void(types.int64, types.int64, _FLOATS, _FLOATS, _FLOATS, details), build


def _loop(builder: Any, code: int, stride: int, lines: Any, merge: Any) -> None:
    x, y, others = lines
    width = 8 if host_has("avx512f") else 4
    quick = code == TAME_CENTROID and has_fused_add()
    h, nx, ny = (splat(builder, scalar, width) for scalar in merge[1:])
    count, real = (_Count, _Dividend) if quick else (Lanes, Lanes)
    with cgutils.for_range_slice(builder, INT64(0), merge[0], INT64(width)) as (j, _):
        a, b = (real(builder, _read(builder, line, j, stride, width)) for line in (x, y))
        ni = Lanes(builder, load_lanes(builder, others, j, width))
        update = METHODS[_RULES.get(code, "centroid")].update
        merged = code_of(update(a, b, real(builder, h), count(builder, nx), count(builder, ny), ni))
        if stride == 1:
            store_lanes(builder, x, j, merged)
            return
        for lane, cell in enumerate(_cells(builder, x, j, width)):
            builder.store(builder.extract_element(merged, INT32(lane)), cell)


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
