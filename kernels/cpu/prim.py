"""Single linkage of a few thousand short rows, in one call and with no matrix.

The points stay in the nearest cache, and one that joins the tree trades places with the last. So
no step meets a dead point, and SciPy's choice among ties, the lowest row, is made by number.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .jit import allocating_kernel, helper, inline
from .machine import address, first_line, pointer, shifted, stack_cells
from .points import Recipe, is_finite, laid_out_length, lay_out, swap_points
from .source import fill
from .union import write_tree
from .vector import LANES, filled, load, select, smallest, store, total

_SQUARES_PER_ROOT = 3  # at most so many floats have the same rounded root

#: Whether the recipe gives the squares of the distances, and `Method.sided`.
Rule = tuple[bool, bool]


class _Outside(NamedTuple):
    """The points that are not in the tree, by place."""

    latest: Any  # the distance to the point that joined last
    bound: Any  # the distance to the tree. Past the last point it is NaN, which no test passes
    # Bounds written in place would get masked stores, which are slow on AMD's cores with AVX2.
    next_bound: Any
    row: Any  # as a float, for the vectors' sake
    place: Any  # by row


@allocating_kernel
def from_rows(
    rows: np.ndarray, d: int, vector: np.ndarray, recipe: Recipe, rule: Rule, Z: np.ndarray
) -> bool:
    """As `small.from_rows`."""
    (n, depth), (rooted, sided) = rows.shape, rule
    width = (n + 2 * LANES - 1) & -LANES
    work = np.empty(5 * width + laid_out_length(n, depth) + LANES)
    pairs, heights = np.empty((n - 1, 2), np.int64), np.empty(n - 1)
    cells = first_line(work)
    outside = _Outside(
        cells,
        shifted(cells, width),
        shifted(cells, 2 * width),
        shifted(cells, 3 * width),
        pointer(address(shifted(cells, 4 * width)), np.int64),
    )
    source = lay_out(rows, d or depth, vector, recipe, shifted(cells, 5 * width))
    fine = (d > 0 or is_finite(rows)) and _grow(source, outside, rooted, pairs, heights)
    if fine:
        write_tree(pairs, heights, True, sided, Z)
    return fine and len(work) > 0  # only pointers lead into `work`, which must live until here


@helper
def _grow(
    source: Any, outside: _Outside, rooted: bool, pairs: np.ndarray, heights: np.ndarray
) -> bool:
    n, x, sums = len(heights) + 1, 0, filled(0.0)
    for j in range(n + LANES):
        outside.bound[j], outside.row[j], outside.place[j] = math.inf if j < n else math.nan, j, j
    for left in range(n - 1, 0, -1):
        _move_last(source, outside, x, left)
        fill(source, left, 1, 0, (left + LANES - 1) & -LANES, outside.latest, 0)
        store(outside.latest, left, 0.0)
        least = filled(math.inf)
        for j in range(0, left, LANES):
            new, old = load(outside.latest, j), load(outside.bound, j)
            keys = select(new < old, new, old)
            store(outside.next_bound, j, keys)
            least, sums = select(keys < least, keys, least), sums + new
        outside = _Outside(
            outside.latest, outside.next_bound, outside.bound, outside.row, outside.place
        )
        height = limit = smallest(least)
        if rooted:
            height, limit = _root_and_limit(height)
        if not abs(height) < math.inf:
            return False
        y = _lowest_row(outside, left, limit)
        pairs[n - 1 - left, 0], pairs[n - 1 - left, 1], heights[n - 1 - left] = x, y, height
        x = y
    return abs(total(sums)) < math.inf


@inline
def _move_last(source: Any, outside: _Outside, x: int, last: int) -> None:
    place = outside.place[x]
    swap_points(source, place, last)
    outside.place[int(outside.row[last])] = place
    outside.bound[place], outside.row[place] = outside.bound[last], outside.row[last]
    outside.bound[last] = math.nan


@inline
def _root_and_limit(square: float) -> tuple[float, float]:
    """The root, and the largest square that SciPy would see as a tie with it."""
    cell, root, limit = stack_cells(1, np.float64), math.sqrt(square), square
    cell[0] = square
    for _ in range(_SQUARES_PER_ROOT - 1):
        pointer(address(cell), np.int64)[0] += 1
        limit = cell[0] if math.sqrt(cell[0]) == root else limit
    return root, limit


@inline
def _lowest_row(outside: _Outside, left: int, limit: float) -> int:
    lowest = filled(math.inf)
    for j in range(0, left, LANES):
        rows = select(load(outside.bound, j) <= limit, load(outside.row, j), math.inf)
        lowest = select(rows < lowest, rows, lowest)
    return int(smallest(lowest))
