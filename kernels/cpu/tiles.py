"""Folds as register tiles.

SciPy sums one pair's coordinates in order, so SIMD lanes must hold different pairs. Points are
therefore stored in panels of `PANEL` side by side: `panels[i // PANEL, k, i % PANEL]`.
"""

from __future__ import annotations

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..formulas.kinds import Fold, Sums
from ..formulas.value import Value
from .lanes import DOUBLE, INT64, Lanes, code_of, load_lanes, splat, store_lanes
from .machine import host_has, opaque

PANEL = 8
_REALS = ir.VectorType(DOUBLE, PANEL)
_FLOATS = types.CPointer(types.float64)


def tile_shape(fold: Fold) -> tuple[int, int]:
    """The rows and the panels whose sums fill half of the vector registers."""
    return 4 // fold.sums, 4 if host_has("avx512f") else 1


def column_groups(fold: Fold, d: int) -> list[slice]:
    """The order in which the panels must hold the coordinates: that of the summation."""
    last = d // 2 * 2
    return [slice(0, last, 2), slice(1, last, 2), slice(last, d)] if fold.paired else [slice(0, d)]


def distance_tile(fold: Fold, rows: int, panels: int) -> Any:
    """An intrinsic that writes the distances from `rows` points at x to `panels` panels at j."""

    @intrinsic
    def tile(_: Any, source: Any, x: Any, j: Any, out: Any, stride: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
            code = _Tile(fold, builder, *cgutils.unpack_tuple(builder, args[0]))
            code.distances(args[1], args[2], args[3], args[4], rows, panels)

        return types.void(source, types.intp, types.intp, _FLOATS, types.intp), build

    return tile


def norm_tile(fold: Fold) -> Any:
    """An intrinsic that fills in the norms of the panel at j."""

    @intrinsic
    def tile(_: Any, source: Any, j: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
            _Tile(fold, builder, *cgutils.unpack_tuple(builder, args[0])).fill_norms(args[1])

        return types.void(source, types.intp), build

    return tile


class _Balanced(Lanes):
    """Subtracts on the multiplier, as `x + y*-1`: same bits, and it relieves the busy adders."""

    def __init__(self, builder: ir.IRBuilder, code: Any, minus_one: Lanes) -> None:
        super().__init__(builder, code)
        self._minus_one = minus_one

    def __sub__(self, other: Value | float) -> Value:
        return self.emit("fma", other, self._minus_one, self)


class _Tile:
    """Writes one tile's code, given the source's addresses and sizes."""

    def __init__(
        self, fold: Fold, builder: Any, points: Any, depth: Any, vector: Any, norms: Any, d: Any
    ) -> None:
        self.fold, self.builder, self.depth, self.d = fold, builder, depth, d
        self.item = INT64 if fold.packed else DOUBLE
        self.points = builder.inttoptr(points, self.item.as_pointer())
        self.weights = builder.inttoptr(vector, DOUBLE.as_pointer())
        self.norms = builder.inttoptr(norms, DOUBLE.as_pointer())

    def distances(self, x: Any, j: Any, out: Any, stride: Any, rows: int, panels: int) -> None:
        b = self.builder
        xs = [b.add(x, INT64(r)) for r in range(rows)]
        js = [b.add(j, INT64(c * PANEL)) for c in range(panels)]
        # A tile's rows share a panel, so one pointer serves them all.
        left, rights = self._column(x), [self._column(column) for column in js]
        balance = rows > 1 and not self.fold.fused and host_has("fma")
        minus_one = self._splat(opaque(b, DOUBLE(-1.0)))

        def operands(offset: Any) -> list[tuple[Lanes, Lanes]]:
            ys = [Lanes(b, load_lanes(b, right, offset, PANEL)) for right in rights]
            pairs = []
            for r in range(rows):
                cell = self._splat(b.load(b.gep(left, [b.add(offset, INT64(r))])))
                cell = _Balanced(b, cell.code, minus_one) if balance and r % 2 else cell
                pairs += [(cell, y) for y in ys]
            return pairs

        d = self._splat(b.sitofp(self.d, DOUBLE))
        for index, sums in enumerate(self._sums(operands, rows * panels)):
            r, c = divmod(index, panels)
            norm_x = norm_y = d
            if self.fold.norm:
                norm_x = self._splat(b.load(b.gep(self.norms, [xs[r]])))
                norm_y = Lanes(b, load_lanes(b, self.norms, js[c], PANEL))
            result = code_of(self.fold.finish(sums, norm_x, norm_y, d))
            store_lanes(b, out, b.add(b.mul(stride, INT64(r)), INT64(c * PANEL)), result)

    def fill_norms(self, j: Any) -> None:
        assert self.fold.norm
        b, panel = self.builder, self._column(j)

        def operands(offset: Any) -> list[tuple[Lanes, Lanes]]:
            cells = Lanes(b, load_lanes(b, panel, offset, PANEL))
            return [(cells, cells)]

        store_lanes(b, self.norms, j, code_of(self.fold.norm(self._sums(operands, 1)[0][0])))

    def _sums(self, operands: Any, count: int) -> list[Sums]:
        b = self.builder
        zeros = [(Lanes(b, ir.VectorType(self.item, PANEL)(None)),) * self.fold.sums] * count
        if self.fold.paired:
            half = b.lshr(self.depth, INT64(1))
            even = self._loop(operands, zeros, INT64(0), half)
            odd = self._loop(operands, zeros, half, b.add(half, half))
            both = [tuple(map(operator.add, *pair)) for pair in zip(even, odd, strict=True)]
            return self._loop(operands, both, b.add(half, half), self.depth)
        totals = self._loop(operands, zeros, INT64(0), self.depth)
        if self.fold.packed:
            return [tuple(Lanes(b, _small_to_real(b, code_of(s))) for s in t) for t in totals]
        return totals

    def _loop(self, operands: Any, initial: Any, start: Any, stop: Any) -> list[Sums]:
        b = self.builder
        cells = [[cgutils.alloca_once_value(b, code_of(s)) for s in sums] for sums in initial]
        with cgutils.for_range_slice(b, start, stop, INT64(1)) as (k, _):
            weight = b.load(b.gep(self.weights, [k])) if self.fold.weighted else DOUBLE(1.0)
            w = self._splat(weight)
            for sums, (x, y) in zip(cells, operands(b.mul(k, INT64(PANEL))), strict=True):
                advanced = self.fold.advance(tuple(Lanes(b, b.load(s)) for s in sums), x, y, w)
                for cell, value in zip(sums, advanced, strict=True):
                    b.store(code_of(value), cell)
        return [tuple(Lanes(b, b.load(cell)) for cell in sums) for sums in cells]

    def _column(self, i: Any) -> Any:
        """A pointer to the first coordinate of point i."""
        b = self.builder
        panel, lane = b.and_(i, INT64(-PANEL)), b.and_(i, INT64(PANEL - 1))
        return b.gep(self.points, [b.add(b.mul(panel, self.depth), lane)])

    def _splat(self, scalar: Any) -> Lanes:
        return Lanes(self.builder, splat(self.builder, scalar, PANEL))


def _small_to_real(builder: Any, counts: Any) -> Any:
    # AVX2 converts only 32-bit integers.
    return builder.sitofp(builder.trunc(counts, ir.VectorType(ir.IntType(32), PANEL)), _REALS)
