"""The one pass over the columns from which every step of the three engines is made.

Block by block, while the data is in cache, a sweep brings one or two rows up to date, merges
them, compares the result with the bounds, and finds its minimum. Threads share out the columns.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from . import crew
from .jit import helper, inline, kernel
from .layout import BLOCK, CHUNK
from .machine import lowest_bit, prefetch, shifted, stack_cells
from .gather import AHEAD, LIST_CELLS, list_columns
from .source import DEAD, POINT, fill
from .table import NO_SLOT, Table, drop_row, record_merge, take_slot
from .vector import LANES, bits, lanes_of, load, select, smallest, start, store, update

#: Values of a task's `since`: the row is yet to be filled; the row needs nothing.
UNFILLED, CURRENT = -1, 2**31 - 1
#: Values of a task's `scan_from` and `compare_below` that switch those steps off.
NO_SCAN, NO_COMPARE = 2**40, 0
_NOWHERE = -1


@inline
def nearest(table: Table, x: int, first: int) -> tuple[float, int]:
    """The nearest live column to x from `first` on, the lowest on ties, and its distance.

    A point's row is filled only that far, so the caller drops it unless `first` is 0.
    """
    task, born = table.task[0], table.born[x]
    task.x, task.y = x, _NOWHERE
    task.x_slot, task.x_since = _claim_row(table, x)
    task.fill_from, task.scan_from = first if born == POINT else 0, first
    table.born[x] = DEAD  # hides x from its own search
    found = run(table)
    table.born[x] = born
    return found


@inline
def merge(table: Table, x: int, y: int, height: float, with_bounds: bool) -> tuple[float, int]:
    """Merge x into y. `with_bounds` compares the columns below y, and searches those above."""
    task = table.task[0]
    task.x, task.y, task.fill_from = x, y, 0
    task.x_slot, task.x_since = _claim_row(table, x)
    task.y_slot, task.y_since = _claim_row(table, y)
    task.height, task.nx, task.ny = height, table.size[x], table.size[y]
    task.scan_from, task.compare_below = (y, y) if with_bounds else (NO_SCAN, NO_COMPARE)
    table.born[x] = table.born[y] = DEAD
    found = run(table)
    record_merge(table, x, y, height)
    drop_row(table, x)
    table.size[y] += table.size[x]
    table.born[y] = table.stamp[y] = table.state[0].merges
    return found


@inline
def _claim_row(table: Table, x: int) -> tuple[int, int]:
    """The slot of the row of x, and what the coming sweep has to do to that row."""
    merges = table.state[0].merges
    since = CURRENT if table.stamp[x] == merges else table.stamp[x]
    if table.slot[x] == NO_SLOT:
        table.slot[x], since = take_slot(table), UNFILLED
    table.stamp[x] = merges
    return table.slot[x], since


@helper
def run(table: Table) -> tuple[float, int]:
    """Carry out the table's task. A non-finite distance is noted in the table's state."""
    s, posts = table.state[0], table.posts
    for part in range(1, s.parts):
        crew.offer(posts, part)
    for part in range(s.parts):
        if part == 0 or crew.take(posts, part):
            _sweep(table, part)
    best, column = math.inf, _NOWHERE
    for part in range(s.parts):
        crew.await_finish(posts, part)
        value, j = np.int64(posts[part, crew.VALUE]).view(np.float64), posts[part, crew.COLUMN]
        if value < best or (value == best and j < column):
            best, column = value, j
    if best == -math.inf:
        s.fault_x, s.fault_y = table.task[0].x, column
    return best, column


@kernel
def serve(table: Table, part: int) -> None:
    """Do one part of every sweep until dismissed."""
    while crew.await_offer(table.posts, part):
        _sweep(table, part)


@helper
def _sweep(table: Table, part: int) -> None:
    s, task = table.state[0], table.task[0]
    merging = task.y != _NOWHERE
    row_x = shifted(table.arena, task.x_slot * s.stride)
    result = shifted(table.arena, task.y_slot * s.stride) if merging else row_x
    best, column = math.inf, _NOWHERE
    # Merged clusters gather in the high columns. A stripe from either end evens that out.
    for stripe in (part, 2 * s.parts - 1 - part):
        end = _stripe_start(table, stripe + 1)
        for lo in range(_stripe_start(table, stripe), end, BLOCK):
            hi = min(lo + BLOCK, end)
            if task.x_since != CURRENT:
                _refresh(table, task.x, row_x, task.x_since, lo, hi)
            if merging:
                if task.y_since != CURRENT:
                    _refresh(table, task.y, result, task.y_since, lo, hi)
                _combine(table, row_x, result, lo, hi)
            best, column = search(table.born, result, max(lo, task.scan_from), hi, best, column)
    table.posts[part, crew.VALUE] = np.float64(best).view(np.int64)
    table.posts[part, crew.COLUMN] = column
    crew.finish(table.posts, part)


@inline
def _stripe_start(table: Table, stripe: int) -> int:
    s, first = table.state[0], table.task[0].fill_from & -CHUNK
    if s.parts == 1:
        return s.columns if stripe else first
    return first + ((s.columns - first) * stripe // (2 * s.parts) & -CHUNK)


@helper
def _refresh(table: Table, x: int, row: Any, since: int, lo: int, hi: int) -> None:
    s, source = table.state[0], table.source[0]
    stride, column, slots = s.stride, shifted(table.arena, x), shifted(table.slot, 0)
    younger, asked = stack_cells(LIST_CELLS, np.uint32), 0
    count = list_columns(table.born, lo, hi, max(since, POINT) + 1, CURRENT, younger)
    if since == UNFILLED:
        # Cache misses are requested a few at a time, so that they overlap with the arithmetic.
        for first in range(lo, hi, source.span):
            due = min(count, asked + count * CHUNK // (BLOCK - CHUNK) + 1)
            for k in range(asked, due):
                prefetch(shifted(column, slots[younger[k]] * stride))
            asked = due
            fill(source, x, 1, first, min(first + source.span, hi), shifted(row, first), 0)
        if s.weighted:
            for j in range(lo, hi, LANES):
                store(row, j, start(s.method, load(row, j), table.size[x], load(table.size, j)))
    for k in range(asked, min(AHEAD, count)):
        prefetch(shifted(column, slots[younger[k]] * stride))
    streamed = 0 if asked == count else max(0, count - AHEAD)
    for k in range(streamed):
        prefetch(shifted(column, slots[younger[k + AHEAD]] * stride))
        row[younger[k]] = column[slots[younger[k]] * stride]
    for k in range(streamed, count):
        row[younger[k]] = column[slots[younger[k]] * stride]


@inline
def _combine(table: Table, row_x: Any, row_y: Any, lo: int, hi: int) -> None:
    task, method = table.task[0], table.state[0].method
    height, nx, ny = task.height, task.nx, task.ny
    for j in range(lo, hi, LANES):
        a = load(row_x, j)
        merged = update(method, a, load(row_y, j), height, nx, ny, load(table.size, j))
        store(row_y, j, select(a < math.inf, merged, a))  # a minimum would hide an infinity
    for j in range(lo, min(hi, task.compare_below), LANES):
        below = load(row_y, j) < load(table.bound, j)
        table.improved[j // LANES] = bits(below & (load(table.born, j) > DEAD))


@inline
def search(
    born: np.ndarray, row: Any, first: int, hi: int, best: float, column: int
) -> tuple[float, int]:
    """Improve on a minimum. A NaN or an infinity counts as -inf, so that it comes to light."""
    if first >= hi:
        return best, column
    wanted = -1 << (first % LANES)
    for j in range(first & -LANES, hi, LANES):
        values = load(row, j)
        keys = select(values < math.inf, values, -math.inf)
        better = bits(keys < best) & bits(load(born, j) > DEAD) & wanted
        wanted = -1
        if better:
            keys = select(lanes_of(better), keys, math.inf)
            best = smallest(keys)
            column = j + lowest_bit(bits(keys == best))
    return best, column
