"""Müllner's generic algorithm (arXiv 1109.2378), in SciPy's order: centroid and median.

Every column but the last has a neighbour among the higher columns, and a lower bound on the
distance to all of those. A bound is only made exact when it reaches the top of the heap.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .heap import Heap, change, heapify, pop
from .jit import inline, kernel
from .layout import BLOCK, CHUNK
from .machine import lowest_bit, shifted, stack_cells
from .source import BAND, POINT, fill
from .sweep import search
from .table import Table, drop_row, entry, may_continue, merge, nearest
from .union import find
from .vector import LANES

_TILE_CELLS = BAND * BLOCK


class Generic(NamedTuple):
    heap: Heap
    neighbour: np.ndarray  # may be dead: `successor` leads on to the cluster that took it in
    successor: np.ndarray


def start(table: Table) -> Generic:
    n = len(table.heights) + 1
    heap = Heap(table.bound, np.arange(n), np.arange(n), np.array([n - 1]))
    return Generic(heap, np.full(n, n - 1), np.arange(n))


@kernel
def first_bounds(table: Table, generic: Generic, top: int, bottom: int) -> None:
    """Find the neighbours of a range of points. Ranges are independent, and start a `BAND`."""
    columns, last = len(table.born), len(table.heights)
    tile = stack_cells(_TILE_CELLS, np.float64)
    for x in range(top, bottom):
        table.bound[x] = math.inf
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
    heapify(generic.heap)
    x = generic.heap.columns[0]
    if table.bound[x] == -math.inf:
        table.state[0].fault_x, table.state[0].fault_y = x, generic.neighbour[x]


def renumber(table: Table, generic: Generic, live: np.ndarray) -> None:
    heap, count = generic.heap, len(live)
    _skip_dead_neighbours(generic, live)
    generic.neighbour[:count] = np.searchsorted(live, generic.neighbour[live])
    generic.successor[:count] = np.arange(count)
    heap.columns[: count - 1] = np.searchsorted(live, heap.columns[: count - 1])
    heap.places[:count] = heap.places[live]


@kernel
def _skip_dead_neighbours(generic: Generic, live: np.ndarray) -> None:
    for x in live:
        generic.neighbour[x] = find(generic.successor, generic.neighbour[x])


@kernel
def advance(table: Table, generic: Generic, steps: int) -> None:
    for _ in range(steps):
        if not may_continue(table):
            return
        x = generic.heap.columns[0]
        y = find(generic.successor, generic.neighbour[x])
        if _is_exact(table, x, y):
            _merge(table, generic, x, y)
            continue
        distance, generic.neighbour[x] = nearest(table, x, x + 1)
        change(generic.heap, x, distance)
        if table.born[x] == POINT:
            drop_row(table, x)


@inline
def _is_exact(table: Table, x: int, y: int) -> bool:
    """Whether the bound of x is its distance to y, which the younger one's row holds."""
    younger, older = (x, y) if table.born[x] > table.born[y] else (y, x)
    return table.born[younger] == POINT or entry(table, younger, older) == table.bound[x]


@inline
def _merge(table: Table, generic: Generic, x: int, y: int) -> None:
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
