"""Distances computed on demand from the observations."""

from __future__ import annotations

import functools
import math
import pickle
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import carray, types

from ..formulas.kinds import Fold, RowFunction
from ..formulas.metrics import METRICS
from .jit import callback, helper, inline, kernel
from .layout import CHUNK, padded
from .machine import address, address_of, aligned, call, pointer, prefetch, shifted
from .powers import largest_shortcut, minkowski_up_to
from .source import DEAD, FILL, POINT, RECORD_TYPE, Source
from .tiles import PANEL, column_groups, distance_tile, norm_tile, tile_shape
from .vector import LANES, Vector, bits, filled, load, select, store

_CELLS_PER_BLOCK, _CELLS_PER_COPY = 1 << 22, 1 << 15
_RECORD_CELLS = 16
_MINKOWSKI = METRICS["minkowski"].formula
_LANES_OF_FLOATS = Vector(types.float64)

#: All that `lay_out` needs of a formula: the addresses of its fill and of its norms or 0, the side
#: of its panels, and whether it is paired.
Recipe = tuple[int, int, int, int]


class Points(Source):
    """The rows, copied into the layout that a formula's kernel reads."""

    def __init__(
        self, formula: Fold | RowFunction, rows: np.ndarray, vector: np.ndarray, seconds: float
    ) -> None:
        n, d = rows.shape
        _, norms, side, paired = recipe(formula)
        rows = packed(rows) if is_packed(formula) else rows
        self.seconds_per_pair = seconds
        self._panels = aligned((padded(n) // side, rows.shape[1], side))
        self._panels[n // side :] = 0.0
        step = LANES * (1 + _CELLS_PER_COPY // (LANES * rows.shape[1]))
        for i in range(0, n, step):
            block = np.array(rows[i : i + step], np.float64, order="C")
            _to_panels(block, self._panels[i // side :], side, paired)
        self._norms, self._vector = np.empty(padded(n)), in_order(formula, vector)
        super().__init__(
            n,
            _fill_of(formula),
            span=CHUNK,
            data=address_of(self._panels),
            depth=rows.shape[1],
            d=d,
            vector=address_of(self._vector),
            norms=address_of(self._norms),
        )
        if norms:
            _fill_norms(self.record, norms, padded(n))

    def keep(self, columns: np.ndarray) -> None:
        _keep_points(self._panels.view(np.uint64), columns)
        self._norms[: len(columns)] = self._norms[columns]

    def words(self) -> tuple[np.ndarray, np.ndarray]:
        return self._panels.view(np.uint64), self._norms.view(np.uint64).reshape(-1, 1, 1)


def packed(rows: np.ndarray) -> np.ndarray:
    """Words of bits, typed as floats: kernels only ever move them."""
    n, d = rows.shape
    octets = np.zeros((n, -(-d // 64) * 8), np.uint8)
    step = max(1, _CELLS_PER_BLOCK // d)
    for i in range(0, n, step):
        block = rows[i : i + step]
        block = block if block.dtype == np.bool_ else block != 0
        octets[i : i + step, : -(-d // 8)] = np.packbits(block, axis=1)
    return octets.view(np.float64)


def is_packed(formula: Fold | RowFunction) -> bool:
    return isinstance(formula, Fold) and formula.packed


def in_order(formula: Fold | RowFunction, vector: np.ndarray) -> np.ndarray:
    """A copy of the vector, with a fold's weights in the order of its coordinates."""
    if isinstance(formula, Fold) and formula.weighted and formula.paired:
        return np.concatenate([vector[group] for group in column_groups(formula, len(vector))])
    return vector.copy()


def recipe(formula: Fold | RowFunction) -> Recipe:
    if isinstance(formula, RowFunction):
        return (
            _fill_of(formula).address,
            0,
            LANES if formula.lanewise or formula == _MINKOWSKI else 1,
            0,
        )
    norms = _fold_norms(formula).address if formula.norm else 0
    return _fill_of(formula).address, norms, PANEL, int(formula.paired)


@inline
def laid_out_length(n: int, depth: int) -> int:
    return _RECORD_CELLS + (n + CHUNK) * (depth + 2)


@inline
def lay_out(rows: np.ndarray, d: int, vector: np.ndarray, recipe: Recipe, cells: Any) -> Any:
    """The record of `Points`, made in `laid_out_length` cells without a return to Python."""
    (n, depth), count, (fill, norms, side, paired) = rows.shape, padded(len(rows)), recipe
    s = pointer(address(cells), RECORD_TYPE)
    s.fill, s.depth, s.d, s.vector = fill, depth, d, address(shifted(vector, 0))
    s.born = address(shifted(cells, _RECORD_CELLS))
    s.norms, s.data = s.born + 8 * count, s.born + 16 * count
    born, panels = pointer(s.born, np.int32), pointer(s.data, np.float64)
    for j in range(count):
        born[j] = POINT if j < n else DEAD
    for k in range(n // side * side * depth, count * depth):
        panels[k] = 0.0
    _put_rows(rows, panels, side, paired)
    if norms:
        call(norms, (s, count))
    return s


@helper
def _put_rows(rows: np.ndarray, panels: Any, side: int, paired: int) -> None:
    """Coordinates go in the order of `column_groups`."""
    depth = rows.shape[1]
    half = depth // 2 if paired else 0
    for first in range(0, len(rows), side):
        count = min(side, len(rows) - first)
        for k in range(depth):
            place = k // 2 + k % 2 * half if k < 2 * half else k
            origin, target = (
                shifted(rows, first * depth + k),
                shifted(panels, first * depth + place * side),
            )
            for lane in range(count):
                target[lane] = origin[lane * depth]


_to_panels = kernel(_put_rows)


@kernel
def _keep_points(panels: np.ndarray, columns: np.ndarray) -> None:
    side = panels.shape[2]
    for new in range(len(columns)):
        old = columns[new]
        target, origin = panels[new // side, :, new % side], panels[old // side, :, old % side]
        for k in range(len(target)):
            target[k] = origin[k]


@kernel
def _fill_norms(record: np.ndarray, function: int, count: int) -> None:
    call(function, (record[0], count))


@functools.cache
def _fold_fill(fold: Fold) -> Any:
    band, panels = tile_shape(fold)
    tile, row_tile = distance_tile(fold, band, panels), distance_tile(fold, 1, LANES // PANEL)
    euclidean = fold.name == "euclidean" and not fold.weighted

    def fill(s: Any, x: int, rows: int, lo: int, hi: int, out: Any, stride: int) -> None:
        operands = (s.data, s.depth, s.vector, s.norms, s.d)
        if euclidean and s.depth == 1 and _fill_on_line(s, x, rows, lo, hi, out, stride):
            return
        if rows == 1:
            for j in range(lo, hi, LANES):
                row_tile(operands, x, j, shifted(out, j - lo), 0)
            return
        lines = -(-panels * s.depth * band // rows)
        for j in range(lo, hi, panels * PANEL):
            # The next panels come from main memory, so each tile asks for its share of them.
            coming = shifted(pointer(s.data, np.float64), (j + panels * PANEL) * s.depth)
            for r in range(0, min(rows, j + panels * PANEL - x), band):
                for line in range(lines):
                    prefetch(shifted(coming, (r // band * lines + line) * PANEL))
                tile(operands, x + r, j, shifted(out, r * stride + j - lo), stride)

    return callback(fill, FILL, fold.key)


@inline
def _fill_on_line(s: Any, x: int, rows: int, lo: int, hi: int, out: Any, stride: int) -> bool:
    """The root of a rounded square is the number itself. False if one would leave the range."""
    cells, short, longest = pointer(s.data, np.float64), filled(0.0), filled(0.0)
    for i in range(x, x + rows):
        for j in range(lo if rows == 1 else max(lo, i & -LANES), hi, LANES):
            lengths = abs(load(cells, j) - cells[i])
            store(out, (i - x) * stride + j - lo, lengths)
            short += select(lengths < 1e-150, lengths, 0.0)
            longest = select(lengths > longest, lengths, longest)
    return not bits((short > 0.0) | (longest > 1e150))


@functools.cache
def _fold_norms(fold: Fold) -> Any:
    tile = norm_tile(fold)

    def norms(s: Any, count: int) -> None:
        for j in range(0, count, PANEL):
            tile((s.data, s.depth, s.vector, s.norms, s.d), j)

    return callback(norms, types.void(FILL.args[0], types.intp), fold.key)


def _fill_of(formula: Fold | RowFunction) -> Any:
    if isinstance(formula, Fold):
        return _fold_fill(formula)
    if formula.builtin:
        return _builtin_fill(formula)
    return _own_fill(formula.function, pickle.dumps(formula.arguments))


@functools.cache
def _builtin_fill(formula: RowFunction) -> Any:
    if formula == _MINKOWSKI:
        most = largest_shortcut()
        return callback(_lanewise_fill(inline(minkowski_up_to(most))), FILL, f"minkowski_{most}")
    function, key = helper(formula.function), formula.function.__name__

    @inline
    def on_lanes(u: np.ndarray, v: Any, vector: Any, lanes: int) -> Any:
        return function(u, v, vector)

    @helper
    def distance(s: Any, u: np.ndarray, v: np.ndarray) -> float:
        return function(u, v, pointer(s.vector, np.float64))

    fill = _lanewise_fill(on_lanes) if formula.lanewise else _pairwise_fill(distance)
    return callback(fill, FILL, key)


@functools.lru_cache(maxsize=32)
def _own_fill(function: Any, pickled_arguments: bytes) -> Any:
    arguments = pickle.loads(pickled_arguments)
    if not numba.extending.is_jitted(function):  # plain, or written for numba.cuda
        function = numba.njit(getattr(function, "py_func", function), error_model="numpy")

    @numba.njit
    def bound(u: np.ndarray, v: np.ndarray) -> float:
        return np.float64(function(u, v, *arguments))

    @numba.njit
    def distance(s: Any, u: np.ndarray, v: np.ndarray) -> float:
        # An exception cannot cross the callback. The NaN leads the caller to this pair.
        try:
            return bound(u, v)
        except Exception:
            return math.nan

    return callback(_pairwise_fill(distance), FILL, None)


def _pairwise_fill(distance: Any) -> Callable[..., None]:
    def fill(s: Any, x: int, rows: int, lo: int, hi: int, out: Any, stride: int) -> None:
        data, born = pointer(s.data, np.float64), pointer(s.born, np.int32)
        for i in range(x, x + rows):
            for j in range(lo if rows == 1 else max(lo, i + 1), hi):
                if born[j] == POINT:
                    u = carray(shifted(data, min(i, j) * s.depth), s.depth)
                    v = carray(shifted(data, max(i, j) * s.depth), s.depth)
                    out[(i - x) * stride + j - lo] = distance(s, u, v)

    return fill


def _lanewise_fill(function: Any) -> Callable[..., None]:
    def fill(s: Any, x: int, rows: int, lo: int, hi: int, out: Any, stride: int) -> None:
        data, vectors = pointer(s.data, np.float64), pointer(s.data, _LANES_OF_FLOATS)
        for j in range(lo, hi, LANES):
            v = shifted(vectors, j // LANES * s.depth)
            points = bits(load(pointer(s.born, np.int32), j) == POINT)
            for i in range(x, x + rows if rows == 1 else min(x + rows, j + LANES - 1)):
                lanes = points if rows == 1 else points & -1 << max(0, i + 1 - j)
                panel = carray(shifted(data, i // LANES * LANES * s.depth), (s.depth, LANES))
                result = function(panel[:, i % LANES], v, pointer(s.vector, np.float64), lanes)
                store(out, (i - x) * stride + j - lo, result)

    return fill
