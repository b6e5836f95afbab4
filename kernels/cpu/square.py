"""The working distances as a whole symmetric matrix, for inputs whose matrix stays in cache.

There a column is cheap to write, so every row is always up to date and a step has no set-up.
The engine that keeps bounds only ever searches to the right, so for it the upper half is enough.
Distances must be so small that no update overflows; nothing here looks for a fault.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .jit import allocating, helper, inline
from .layout import square_stride
from .machine import lowest_bit, shifted, stack_cells
from .means.clusters import unsigned
from .source import DEAD, POINT
from .sweep import NOWHERE
from .table import record_merge
from .vector import LANES, bits, filled, gather, lanes_of, load, select, smallest, store, update

_LIVE_SHARE, _NARROW = 0.66, 48
_STATE = np.dtype([(name, np.int64) for name in ("merges", "lowest", "squeeze_at", "columns")])

inline(square_stride)


class Square(NamedTuple):
    """The fields that a `Table` has too mean the same."""

    state: np.ndarray
    method: int
    cells: Any  # a pointer. The diagonal is infinite, which hides a row from its own search
    stride: int
    # By column:
    born: np.ndarray
    row: np.ndarray
    start: np.ndarray  # of its row in `cells`; once it is dead, of a spare row
    size: np.ndarray
    bound: np.ndarray
    floor: np.ndarray  # -inf, or inf once it is dead: a search sees the larger of this and the cell
    improved: np.ndarray
    # By merge:
    pairs: np.ndarray
    heights: np.ndarray


@allocating
def make_square(cells: Any, n: int, method: int) -> Square:
    stride = square_stride(n)
    whole, real = np.empty((3, stride), np.int32), np.empty((4, stride))
    square = Square(
        np.empty(1, _STATE),
        method,
        cells,
        stride,
        born=whole[1],
        row=whole[2],
        start=whole[0],
        size=real[0],
        bound=real[1],
        floor=real[2],
        improved=np.empty(stride // LANES, np.uint16),
        pairs=np.empty((n - 1, 2), np.int64),
        heights=real[3][: n - 1],
    )
    _initialise(square, n)
    return square


@inline
def _initialise(square: Square, n: int) -> None:
    square.state[0].merges = square.state[0].squeeze_at = 0
    for j in range(square.stride):
        square.born[j], square.row[j], square.size[j], square.bound[j] = POINT, j, 1.0, math.inf
    _resize(square, n)


@helper
def _resize(square: Square, count: int) -> None:
    s = square.state[0]
    s.lowest, s.columns = 0, (count + LANES - 1) & -LANES
    s.squeeze_at += count - max(1, int(_LIVE_SHARE * count) & -LANES if count > _NARROW else 0)
    for j in range(count):
        square.floor[j], square.start[j] = -math.inf, j * square.stride
    for j in range(count, s.columns):
        _bury(square, j)


@helper
def squeeze(square: Square, live: np.ndarray, upper: bool) -> None:
    """Keep only the given ascending columns."""
    for i in range(len(live)):
        x = live[i]
        old, new = _row(square, x), _row(square, i)
        for j in range(unsigned(i * upper), unsigned(len(live))):
            new[j] = old[live[j]]
        square.born[i], square.row[i] = square.born[x], square.row[x]
        square.size[i], square.bound[i] = square.size[x], square.bound[x]
    _resize(square, len(live))


@inline
def may_continue(square: Square) -> bool:
    return square.state[0].merges < square.state[0].squeeze_at


@inline
def entry(square: Square, x: int, j: int) -> float:
    return _row(square, min(x, j))[max(x, j)]


@inline
def release(square: Square, x: int) -> None:
    """Every column keeps its row."""


@inline
def nearest(square: Square, x: int, first: int) -> tuple[float, int]:
    row, j = _row(square, x), first & -LANES
    least = leading = select(
        lanes_of(-1 << first % LANES), _seen(square, load(row, j), j), math.inf
    )
    for k in range(j + LANES, square.state[0].columns, LANES):
        keys = _seen(square, load(row, k), k)
        least = select(keys < least, keys, least)
    best = smallest(least)
    found = bits(leading == best)
    while not found:
        j += LANES
        found = bits(_seen(square, load(row, j), j) == best)
    return best, j + lowest_bit(found) if best < math.inf else NOWHERE


@inline
def merge(square: Square, x: int, y: int, height: float, with_bounds: bool) -> tuple[float, int]:
    s, size, row_y = square.state[0], square.size, _row(square, y)
    method, nx, ny = square.method, size[x], size[y]
    record_merge(square, x, y, height)
    _bury(square, x)
    while square.born[s.lowest] == DEAD:
        s.lowest += 1
    column, starts = shifted(square.cells, y), shifted(square.start, 0)
    lanes = stack_cells(LANES, np.float64)
    for j in range(s.lowest & -LANES, s.columns, LANES):
        a, b = _read(square, x, j, with_bounds), _read(square, y, j, with_bounds)
        merged = update(method, a, b, height, nx, ny, load(size, j))
        if not with_bounds or j + LANES > y:
            store(row_y, j, merged)
        if with_bounds and j >= y:
            continue
        if with_bounds:
            square.improved[j // LANES] = bits(_seen(square, merged, j) < load(square.bound, j))
        # The column is written here, while the next roots are under way.
        store(lanes, 0, merged)
        for lane in range(LANES):
            column[starts[j + lane]] = lanes[lane]
    size[y], square.born[y] = nx + ny, s.merges
    row_y[y] = math.inf
    return nearest(square, y, y) if with_bounds else (math.inf, NOWHERE)


@inline
def absorb(square: Square, x: int) -> tuple[float, int]:
    """`bound` holds each column's distance to the tree."""
    row, bound, least = _row(square, x), square.bound, filled(math.inf)
    _bury(square, x)
    for j in range(0, square.state[0].columns, LANES):
        new, old = load(row, j), load(bound, j)
        keys = _seen(square, select(new < old, new, old), j)
        store(bound, j, keys)
        least = select(keys < least, keys, least)
    best, j = smallest(least), 0
    while not bits(load(bound, j) == best):
        j += LANES
    return best, j + lowest_bit(bits(load(bound, j) == best))


@inline
def _row(square: Square, x: int) -> Any:
    return shifted(square.cells, x * square.stride)


@inline
def _read(square: Square, x: int, j: int, upper: bool) -> Any:
    """The distances from x to the vector of columns at j."""
    if not upper or j >= x:
        return load(_row(square, x), j)
    left = gather(shifted(square.cells, x), shifted(square.start, j))
    if j + LANES <= x:
        return left
    return select(lanes_of(-1 << x - j), load(_row(square, x), j), left)


@inline
def _seen(square: Square, values: Any, j: int) -> Any:
    floors = load(square.floor, j)
    return select(values > floors, values, floors)


@inline
def _bury(square: Square, x: int) -> None:
    square.born[x], square.floor[x] = DEAD, math.inf
    square.start[x] = (len(square.heights) + 1) * square.stride
