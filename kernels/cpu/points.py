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
from .jit import callback, helper, kernel
from .layout import CHUNK, padded
from .machine import address_of, aligned, call, pointer, prefetch, shifted
from .source import FILL, POINT, Source
from .tiles import PANEL, column_groups, distance_tile, norm_tile, tile_shape
from .vector import LANES, Vector, store

_CELLS_PER_BLOCK = 1 << 22
_LANES_OF_FLOATS = Vector(types.float64)


class Points(Source):
    """The rows, copied into the layout that a formula's kernel reads."""

    def __init__(
        self, formula: Fold | RowFunction, rows: np.ndarray, vector: np.ndarray, seconds: float
    ) -> None:
        n, d = rows.shape
        groups = [slice(0, d)]
        if isinstance(formula, Fold):
            function, side, groups = _fold_fill(formula), PANEL, column_groups(formula, d)
            rows = _packed(rows) if formula.packed else rows
            vector = np.concatenate([vector[g] for g in groups]) if formula.weighted else vector
        else:
            function, side = _function_fill(formula), LANES if formula.lanewise else 1
        self.seconds_per_pair = seconds
        dtype = np.uint64 if isinstance(formula, Fold) and formula.packed else np.float64
        self._panels = aligned((padded(n) // side, rows.shape[1], side), dtype)
        _to_panels([rows[:, group] for group in groups], self._panels)
        self._norms, self._vector = np.empty(padded(n)), vector.copy()
        super().__init__(
            n,
            function,
            span=CHUNK,
            data=address_of(self._panels),
            depth=rows.shape[1],
            d=d,
            vector=address_of(self._vector),
            norms=address_of(self._norms),
        )
        if isinstance(formula, Fold) and formula.norm:
            _fill_norms(self.record, _fold_norms(formula).address, padded(n))

    def keep(self, columns: np.ndarray) -> None:
        _keep_points(self._panels.view(np.uint64), columns)
        self._norms[: len(columns)] = self._norms[columns]

    def words(self) -> tuple[np.ndarray, np.ndarray]:
        return self._panels.view(np.uint64), self._norms.view(np.uint64).reshape(-1, 1, 1)


def _packed(rows: np.ndarray) -> np.ndarray:
    n, d = rows.shape
    octets = np.zeros((n, -(-d // 64) * 8), np.uint8)
    step = max(1, _CELLS_PER_BLOCK // d)
    for i in range(0, n, step):
        octets[i : i + step, : -(-d // 8)] = np.packbits(rows[i : i + step] != 0, axis=1)
    return octets.view(np.uint64)


def _to_panels(groups: list[np.ndarray], panels: np.ndarray) -> None:
    side, k = panels.shape[2], 0
    whole, rest = divmod(len(groups[0]), side)
    panels[whole:].fill(0)
    for rows in groups:
        depth = rows.shape[1]
        target = panels[:, k : k + depth].swapaxes(1, 2)
        target[:whole] = rows[: whole * side].reshape(whole, side, depth)
        if rest:
            target[whole, :rest] = rows[whole * side :]
        k += depth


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

    def fill(s: Any, x: int, rows: int, lo: int, hi: int, out: Any, stride: int) -> None:
        operands = (s.data, s.depth, s.vector, s.norms, s.d)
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


@functools.cache
def _fold_norms(fold: Fold) -> Any:
    tile = norm_tile(fold)

    def norms(s: Any, count: int) -> None:
        for j in range(0, count, PANEL):
            tile((s.data, s.depth, s.vector, s.norms, s.d), j)

    return callback(norms, types.void(FILL.args[0], types.intp), fold.key)


def _function_fill(formula: RowFunction) -> Any:
    if formula.builtin:
        return _builtin_fill(formula)
    return _own_fill(formula.function, pickle.dumps(formula.arguments))


@functools.cache
def _builtin_fill(formula: RowFunction) -> Any:
    function, key = helper(formula.function), formula.function.__name__
    if formula.lanewise:
        return callback(_lanewise_fill(function), FILL, key)

    @helper
    def distance(s: Any, u: np.ndarray, v: np.ndarray) -> float:
        return function(u, v, pointer(s.vector, np.float64))

    return callback(_pairwise_fill(distance), FILL, key)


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
            for i in range(x, x + rows):
                panel = carray(shifted(data, i // LANES * LANES * s.depth), (s.depth, LANES))
                result = function(panel[:, i % LANES], v, pointer(s.vector, np.float64))
                store(out, (i - x) * stride + j - lo, result)

    return fill
