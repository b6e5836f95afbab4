"""Compile a formula into the `fill` of `Points`, and into the function that gives its norms."""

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
from . import transcendental
from .jit import callback, helper, inline
from .machine import pointer, prefetch, shifted
from .source import FILL, POINT
from .tiles import PANEL, distance_tile, norm_tile, tile_shape
from .vector import LANES, Vector, bits, filled, load, select, store

_LANES_OF_FLOATS = Vector(types.float64)


def fill_of(formula: Fold | RowFunction) -> Any:
    if isinstance(formula, Fold):
        return _fold_fill(formula)
    if formula.builtin:
        return _builtin_fill(formula)
    return _own_fill(formula.function, pickle.dumps(formula.arguments))


def side_of(formula: Fold | RowFunction) -> int:
    """How many points the formula's fill reads side by side."""
    if isinstance(formula, Fold):
        return PANEL
    return LANES if formula.lanewise or _vector_version(formula) else 1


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
def norms_of(fold: Fold) -> Any:
    tile = norm_tile(fold)

    def norms(s: Any, count: int) -> None:
        for j in range(0, count, PANEL):
            tile((s.data, s.depth, s.vector, s.norms, s.d), j)

    return callback(norms, types.void(FILL.args[0], types.intp), fold.key)


@functools.cache
def _builtin_fill(formula: RowFunction) -> Any:
    if version := _vector_version(formula):
        return callback(_lanewise_fill(version[0]), FILL, version[1])
    function, key = helper(formula.function), formula.function.__name__

    @inline
    def on_lanes(u: np.ndarray, v: Any, vector: Any, lanes: int, later: int) -> Any:
        return function(u, v, vector)

    @helper
    def distance(s: Any, u: np.ndarray, v: np.ndarray) -> float:
        return function(u, v, pointer(s.vector, np.float64))

    fill = _lanewise_fill(on_lanes) if formula.lanewise else _pairwise_fill(distance)
    return callback(fill, FILL, key)


def _vector_version(formula: RowFunction) -> tuple[Any, str] | None:
    return transcendental.versions().get(formula.function.__name__) if formula.builtin else None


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
    """`function` is told, as bits, which lanes are wanted and which come after its lone row."""

    def fill(s: Any, x: int, rows: int, lo: int, hi: int, out: Any, stride: int) -> None:
        data, vectors = pointer(s.data, np.float64), pointer(s.data, _LANES_OF_FLOATS)
        for j in range(lo, hi, LANES):
            v = shifted(vectors, j // LANES * s.depth)
            points = bits(load(pointer(s.born, np.int32), j) == POINT)
            for i in range(x, x + rows if rows == 1 else min(x + rows, j + LANES - 1)):
                later = -1 << min(max(0, i + 1 - j), LANES)
                lanes = points if rows == 1 else points & later
                panel = carray(shifted(data, i // LANES * LANES * s.depth), (s.depth, LANES))
                result = function(
                    panel[:, i % LANES], v, pointer(s.vector, np.float64), lanes, later
                )
                store(out, (i - x) * stride + j - lo, result)

    return fill
