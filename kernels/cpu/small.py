"""Cluster a small input on a `Square`, from its distances to Z, without returning to Python.

The `from_` kernels fill the matrix's upper triangle, and call an `engine` by address. They return
False for a distance that is huge or not finite, and leave such input to the engines on rows.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import carray, types

from . import chain, generic, spanning, square
from .jit import allocating, allocating_kernel, callback, helper, inline, kernel
from .layout import square_length, square_stride
from .machine import address, call, first_line, pointer, shifted, stack_cells
from .points import Recipe, is_finite, laid_out_length, lay_out
from .source import BAND, DEAD, fill
from .union import write_tree
from .vector import LANES, filled, load, select, start, store, total, transpose

#: No update of distances below this can overflow, whatever the weights.
_LARGEST = 1e90
_TASK = np.dtype([(name, np.intp) for name in ("cells", "n", "method", "sided", "weights", "Z")])
_TASK_TYPE = numba.from_dtype(_TASK)
_TASK_WORDS = _TASK.itemsize // 8
_BAND_CELLS = 25_000  # a band's points should stay in the L2 cache while the columns pass

#: The address of the `engine`, the method's code, and `Method.sided`.
Rule = tuple[int, int, int]

inline(square_length)


@functools.cache
def engine(order: str) -> Any:
    return callback(_ENGINES[order], types.void(_TASK_TYPE), order)


@allocating_kernel
def from_rows(
    rows: np.ndarray, d: int, vector: np.ndarray, recipe: Recipe, rule: Rule, Z: np.ndarray
) -> bool:
    """`d` is 0 unless the rows are packed bits, of so many columns."""
    work = _measured(rows, d, vector, recipe)
    return (d > 0 or is_finite(rows)) and _finish(work, rule, 0, Z)


@allocating_kernel
def to_condensed(
    rows: np.ndarray, d: int, vector: np.ndarray, recipe: Recipe, out: np.ndarray
) -> None:
    _copy_triangle(_measured(rows, d, vector, recipe), out, len(rows), False)


@allocating_kernel
def from_condensed(y: np.ndarray, rule: Rule, Z: np.ndarray) -> bool:
    work = np.empty(square_length(len(Z) + 1))
    _copy_triangle(work, y, len(Z) + 1, True)
    return _finish(work, rule, 0, Z)


@kernel
def fill_rows(source: np.ndarray, n: int, work: np.ndarray, top: int, bottom: int) -> None:
    """Ranges are independent, and start a `BAND`."""
    _fill(source[0], first_line(work), n, top, bottom)


@kernel
def from_filled(weights: np.ndarray, rule: Rule, work: np.ndarray, Z: np.ndarray) -> bool:
    """After `fill_rows`. `weights` is empty if there are none."""
    return _finish(work, rule, address(shifted(weights, 0)) if len(weights) else 0, Z)


@inline
def _rows_held(n: int) -> int:
    return (n + BAND - 1) & -BAND


@allocating
def _measured(rows: np.ndarray, d: int, vector: np.ndarray, recipe: Recipe) -> np.ndarray:
    """The points are laid out after the matrix."""
    n, depth = rows.shape
    work = np.empty(square_length(n) + laid_out_length(n, depth))
    _measure(rows, d or depth, vector, recipe, work)
    return work


@helper
def _measure(
    rows: np.ndarray, d: int, vector: np.ndarray, recipe: Recipe, work: np.ndarray
) -> None:
    cells, n = first_line(work), len(rows)
    room = shifted(cells, _rows_held(n + 1) * square_stride(n))
    _fill(lay_out(rows, d, vector, recipe, room), cells, n, 0, n)


@helper
def _copy_triangle(work: np.ndarray, y: np.ndarray, n: int, inward: bool) -> None:
    condensed = shifted(y, 0)
    for i in range(n - 1):
        row = shifted(first_line(work), i * square_stride(n) + i + 1)
        origin, target = (condensed, row) if inward else (row, condensed)
        for j in range(n - 1 - i):
            target[j] = origin[j]
        condensed = shifted(condensed, n - 1 - i)


@helper
def _fill(source: Any, cells: Any, n: int, top: int, bottom: int) -> None:
    stride, band = square_stride(n), _rows_held(1 + _BAND_CELLS // max(1, source.depth))
    for x in range(top, bottom, band):
        rows, lo = _rows_held(min(band, bottom - x)), x & -(2 * LANES)
        fill(source, x, rows, lo, n, shifted(cells, x * stride + lo), stride)


@helper
def _finish(work: np.ndarray, rule: Rule, weights: int, Z: np.ndarray) -> bool:
    n, (function, method, sided) = len(Z) + 1, rule
    if not _close_rows(first_line(work), n):
        return False
    task = stack_cells(_TASK_WORDS, np.intp)
    task[0], task[1], task[2] = address(first_line(work)), n, method
    task[3], task[4], task[5] = sided, weights, address(shifted(Z, 0))
    call(function, (task,))
    return True


@inline
def _close_rows(cells: Any, n: int) -> bool:
    """Set the diagonal and the spare cells, and say whether every distance is in range."""
    outside = filled(0.0)
    # Leftovers in the spare row and lanes could be subnormal, which is slow.
    for j in range(0, n, LANES):
        store(cells, n * square_stride(n) + j, 0.0)
    for i in range(n):
        row = shifted(cells, i * square_stride(n))
        store(row, n, 0.0)
        row[i] = math.inf
        for j in range(i + 1, n, LANES):
            outside = select(abs(load(row, j)) < _LARGEST, outside, 1.0)
    return total(outside) == 0


@helper
def _mirror(table: square.Square) -> None:
    cells, n, stride = table.cells, len(table.heights) + 1, table.stride
    for top in range(0, n, 2 * BAND):  # a cache line of each column
        bottom = min(top + 2 * BAND, n)
        for i in range(top, bottom):
            for j in range(top, i):
                cells[i * stride + j] = cells[j * stride + i]
        for j in range(bottom, n, BAND):
            for i in (top, top + BAND):
                transpose(shifted(cells, i * stride + j), shifted(cells, j * stride + i), stride)


def _by_prim(task: Any) -> None:
    table = _open(task)
    _mirror(table)
    table.state[0].squeeze_at = task.n - 1
    spanning.advance(table, spanning.make_spanning(), task.n)
    _close(task, table, True)


def _by_chain(task: Any) -> None:
    table, state = _open(task), chain.make_chain(task.n)
    _mirror(table)
    while table.state[0].merges < task.n - 1:
        chain.advance(table, state, 2**62)
        live, places = _live_columns(table)
        chain.renumber(table, state, live, places)
        square.squeeze(table, live, False)
    _close(task, table, True)


def _by_heap(task: Any) -> None:
    table = _open(task)
    state = generic.start(table)
    for x in range(task.n - 1):
        table.bound[x], state.neighbour[x] = square.nearest(table, x, x + 1)
    generic.open_heap(state)
    while table.state[0].merges < task.n - 1:
        generic.advance(table, state, 2**62)
        live, places = _live_columns(table)
        generic.renumber(table, state, live, places)
        square.squeeze(table, live, True)
    _close(task, table, False)


_ENGINES: dict[str, Callable[[Any], None]] = {
    "spanning": _by_prim,
    "chain": _by_chain,
    "generic": _by_heap,
}


@allocating
def _open(task: Any) -> square.Square:
    table = square.make_square(pointer(task.cells, np.float64), task.n, task.method)
    if task.weights:
        _weigh(table, pointer(task.weights, np.float64))
    return table


@helper
def _weigh(table: square.Square, weights: Any) -> None:
    n, size = len(table.heights) + 1, table.size
    for i in range(n):
        size[i] = weights[i]
    for i in range(n):
        row = shifted(table.cells, i * table.stride)
        for j in range(i + 1, n, LANES):
            store(row, j, start(table.method, load(row, j), size[i], load(size, j)))


@allocating
def _live_columns(table: square.Square) -> tuple[np.ndarray, np.ndarray]:
    """The live columns, and for each column how many of them lie before it."""
    live, places, count = np.empty(table.stride, np.intp), np.empty(table.stride, np.intp), 0
    for j in range(table.state[0].columns):
        live[count], places[j] = j, count
        count += table.born[j] != DEAD
    return live[:count], places


@allocating
def _close(task: Any, table: square.Square, by_height: bool) -> None:
    Z = carray(pointer(task.Z, np.float64), (task.n - 1, 4))
    write_tree(table.pairs, table.heights, by_height, task.sided != 0, Z)
