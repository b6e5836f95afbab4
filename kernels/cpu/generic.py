"""Müllner's generic algorithm (arXiv 1109.2378), in SciPy's order: centroid and median.

Every column but the last has a neighbour among the higher columns, and a lower bound on the
distance to all of those. A bound is only made exact when it reaches the top of the heap.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .heap import Heap, change, heapify, pop
from .jit import allocating, helper, inline, kernel
from .layout import BLOCK, CHUNK
from .machine import lowest_bit, shifted, stack_cells
from .means.clusters import signed
from .source import BAND, POINT, fill
from .steps import entry, may_continue, merge, nearest, release
from .sweep import search
from .table import Table
from .union import find
from .vector import LANES

_TILE_CELLS = BAND * BLOCK


class Generic(NamedTuple):
    heap: Heap
    neighbour: np.ndarray  # may be dead: `successor` leads on to the cluster that took it in
    successor: np.ndarray


@allocating
def start(table: Any) -> Generic:
    n = len(table.heights) + 1
    # Unsigned indices spare every access the test for a negative one.
    numbers, length = np.empty((4, n), np.uint32), np.empty(1, np.uint32)
    length[0] = n - 1
    return Generic(Heap(table.bound, numbers[0], numbers[1], length), numbers[2], numbers[3])


@inline
def open_heap(generic: Generic) -> None:
    """Call this once every point but the last has its bound and its neighbour."""
    heap, n = generic.heap, len(generic.neighbour)
    for x in range(n):
        heap.columns[x] = heap.places[x] = generic.successor[x] = x
    generic.neighbour[n - 1] = n - 1
    heapify(heap)


@kernel
def first_bounds(table: Table, generic: Generic, top: int, bottom: int) -> None:
    """Find the neighbours of a range of points. Ranges are independent, and start a `BAND`."""
    columns, last = len(table.born), len(table.heights)
    tile = stack_cells(_TILE_CELLS, np.float64)
    for x in range(top, bottom):
        table.bound[x], generic.neighbour[x] = math.inf, last
    for x in range(top, bottom, BAND):
        for lo in range(x & -CHUNK, columns, BLOCK):
            hi = min(lo + BLOCK, columns)
            fill(table.source[0], x, BAND, lo, hi, tile, BLOCK)
            for i in range(x, min(x + BAND, last)):
                row, so_far = shifted(tile, (i - x) * BLOCK - lo), generic.neighbour[i]
                found = search(table.born, row, max(lo, i + 1), hi, table.bound[i], so_far)
                table.bound[i], generic.neighbour[i] = found


@kernel
def build_heap(table: Table, generic: Generic) -> None:
    open_heap(generic)
    x = generic.heap.columns[0]
    if table.bound[x] == -math.inf:
        table.state[0].fault_x, table.state[0].fault_y = x, generic.neighbour[x]


@helper
def renumber(table: Any, generic: Generic, live: np.ndarray, places: np.ndarray) -> None:
    heap = generic.heap
    for new in range(len(live)):
        generic.neighbour[new] = places[find(generic.successor, generic.neighbour[live[new]])]
        heap.places[new] = heap.places[live[new]]
    for new in range(len(live)):
        generic.successor[new] = new
    for place in range(len(live) - 1):
        heap.columns[place] = places[heap.columns[place]]


@helper
def advance(table: Any, generic: Generic, steps: int) -> None:
    for _ in range(steps):
        if not may_continue(table):
            return
        x = signed(generic.heap.columns[0])
        y = signed(find(generic.successor, generic.neighbour[x]))
        if _is_exact(table, x, y):
            _merge(table, generic, x, y)
            continue
        distance, generic.neighbour[x] = nearest(table, x, x + 1)
        change(generic.heap, x, distance)
        release(table, x)


@inline
def _is_exact(table: Any, x: int, y: int) -> bool:
    """Whether the bound of x is its distance to y, which the younger one's row holds."""
    younger, older = (x, y) if table.born[x] > table.born[y] else (y, x)
    return table.born[younger] == POINT or entry(table, younger, older) == table.bound[x]


@inline
def _merge(table: Any, generic: Generic, x: int, y: int) -> None:
    pop(generic.heap)
    generic.successor[x] = y
    distance, above = merge(table, x, y, table.bound[x], True)
    for first in range(table.state[0].lowest & -LANES, y, LANES):
        improved = np.int64(table.improved[first // LANES])
        while improved:
            z = first + lowest_bit(improved)
            improved &= improved - 1
            if z < y:
                generic.neighbour[z] = y
                change(generic.heap, z, entry(table, y, z))
    if above > y:
        generic.neighbour[y] = above
        change(generic.heap, y, distance)
