"""The one pass over the columns from which every step of the three engines is made.

Block by block, while the data is in cache, a sweep brings one or two rows up to date, merges
them, compares the result with the bounds, and finds its minimum. Threads share out the columns.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numba
import numpy as np
from numba import types

from . import crew
from .gather import AHEAD, LIST_CELLS, list_columns
from .jit import callback, helper, inline, kernel
from .layout import BLOCK, CHUNK
from .machine import call, lowest_bit, pointer, prefetch, shifted, stack_cells
from .source import DEAD, POINT, RECORD_TYPE, fill
from .vector import LANES, bits, lanes_of, load, select, smallest, start, store, update

#: Values of `x_since` and `y_since`: the row is yet to be filled; the row needs nothing.
UNFILLED, CURRENT = -1, 2**31 - 1
#: Values of `y`, `scan_from` and `compare_below` that switch their steps off.
NOWHERE, NO_SCAN, NO_COMPARE = -1, 2**40, 0
#: The shortest stripe worth making. The CPU prefetches past its end, into another core's lines.
_STRIPE = 1024

#: All that a sweep reads, behind one pointer: passing arrays would cost more than a small sweep.
SWEEP = np.dtype(
    [
        *[(name, np.int64) for name in ("x", "x_slot", "x_since", "y", "y_slot", "y_since")],
        *[(name, np.int64) for name in ("fill_from", "scan_from", "compare_below")],
        *[(name, np.float64) for name in ("height", "nx", "ny")],
        # The table's shape and the addresses of its arrays.
        *[(name, np.int64) for name in ("method", "weighted", "columns", "stride", "parts")],
        *[(name, np.intp) for name in ("posts", "source", "arena", "born", "slot", "size")],
        *[(name, np.intp) for name in ("bound", "improved", "do_part")],
    ],
    align=True,
)


@helper
def run(s: Any) -> tuple[float, int]:
    """Carry out a sweep, and return the minimum and its column; see `search`."""
    posts = pointer(s.posts, np.int64)
    for part in range(1, s.parts):
        crew.offer(posts, part)
    for part in range(s.parts):
        if part == 0 or crew.take(posts, part):
            call(s.do_part, (s, part))
    best, column = math.inf, NOWHERE
    for part in range(s.parts):
        crew.await_finish(posts, part)
        value, j = crew.result(posts, part)
        if value < best or (value == best and j < column):
            best, column = value, j
    return best, column


@kernel
def serve(sweep: np.ndarray, posts: np.ndarray, part: int) -> None:
    """Do one part of every sweep until dismissed."""
    while crew.await_offer(posts, part):
        call(sweep[0].do_part, (sweep[0], part))


@functools.cache
def part_function() -> Any:
    """For `do_part`. Calling it by address spares every engine from compiling its own copy."""
    return callback(_do_part, types.void(numba.from_dtype(SWEEP), types.intp), "sweep")


def _do_part(s: Any, part: int) -> None:
    arena, born = pointer(s.arena, np.float64), pointer(s.born, np.int32)
    row_x = shifted(arena, s.x_slot * s.stride)
    result = row_x if s.y == NOWHERE else shifted(arena, s.y_slot * s.stride)
    best, column = math.inf, NOWHERE
    # Costs differ along a row, so parts take stripes to and fro, which evens that out.
    turns = 1 if s.parts == 1 else 2 * max(1, (s.columns - s.fill_from) // (s.parts * 2 * _STRIPE))
    for turn in range(turns):
        stripe = turn * s.parts + (s.parts - 1 - part if turn % 2 else part)
        end = _stripe_start(s, stripe + 1, turns)
        for lo in range(_stripe_start(s, stripe, turns), end, BLOCK):
            hi = min(lo + BLOCK, end)
            if s.x_since != CURRENT:
                _refresh(s, s.x, row_x, s.x_since, lo, hi)
            if s.y != NOWHERE:
                if s.y_since != CURRENT:
                    _refresh(s, s.y, result, s.y_since, lo, hi)
                _combine(s, row_x, result, lo, hi)
            best, column = search(born, result, max(lo, s.scan_from), hi, best, column)
    crew.leave_result(pointer(s.posts, np.int64), part, best, column)
    crew.finish(pointer(s.posts, np.int64), part)


@inline
def _stripe_start(s: Any, stripe: int, turns: int) -> int:
    first = s.fill_from & -LANES
    if s.parts == 1:
        return s.columns if stripe else first
    return first + ((s.columns - first) * stripe // (turns * s.parts) & -LANES)


@helper
def _refresh(s: Any, x: int, row: Any, since: int, lo: int, hi: int) -> None:
    """Fill a point's row from the source, and copy in the distances to younger clusters."""
    column, slots = shifted(pointer(s.arena, np.float64), x), pointer(s.slot, np.int32)
    younger, asked, stride = stack_cells(LIST_CELLS, np.uint32), 0, s.stride
    count = list_columns(pointer(s.born, np.int32), lo, hi, max(since, POINT) + 1, CURRENT, younger)
    if since == UNFILLED:
        source, size = pointer(s.source, RECORD_TYPE), pointer(s.size, np.float64)
        # Cache misses are requested a few at a time, so that they overlap with the arithmetic.
        for first in range(lo, hi, source.span):
            due = min(count, asked + count * CHUNK // (BLOCK - CHUNK) + 1)
            for k in range(asked, due):
                prefetch(shifted(column, slots[younger[k]] * stride))
            asked = due
            fill(source, x, 1, first, min(first + source.span, hi), shifted(row, first), 0)
        if s.weighted:
            for j in range(lo, hi, LANES):
                store(row, j, start(s.method, load(row, j), size[x], load(size, j)))
    for k in range(asked, min(AHEAD, count)):
        prefetch(shifted(column, slots[younger[k]] * stride))
    streamed = 0 if asked == count else max(0, count - AHEAD)
    for k in range(streamed):
        prefetch(shifted(column, slots[younger[k + AHEAD]] * stride))
        row[younger[k]] = column[slots[younger[k]] * stride]
    for k in range(streamed, count):
        row[younger[k]] = column[slots[younger[k]] * stride]


@inline
def _combine(s: Any, row_x: Any, row_y: Any, lo: int, hi: int) -> None:
    method, height, nx, ny, size = s.method, s.height, s.nx, s.ny, pointer(s.size, np.float64)
    for j in range(lo, hi, LANES):
        a = load(row_x, j)
        merged = update(method, a, load(row_y, j), height, nx, ny, load(size, j))
        store(row_y, j, select(a < math.inf, merged, a))  # a minimum would hide an infinity
    bound, born = pointer(s.bound, np.float64), pointer(s.born, np.int32)
    improved = pointer(s.improved, np.uint16)
    for j in range(lo, min(hi, s.compare_below), LANES):
        improved[j // LANES] = bits((load(row_y, j) < load(bound, j)) & (load(born, j) > DEAD))


@inline
def search(born: Any, row: Any, first: int, hi: int, best: float, column: int) -> tuple[float, int]:
    """Improve on a minimum over live columns, the lowest on ties.

    A NaN or an infinity counts as -inf, so that it comes to light.
    """
    j, wanted = first & -LANES, -1 << (first % LANES)
    # Most blocks hold nothing better, and this test is the quickest way to learn that.
    while j < hi and not bits((_keys(row, j) < best) & (load(born, j) > DEAD)) & wanted:
        j, wanted = j + LANES, -1
    if j >= hi:
        return best, column
    least = leading = select(lanes_of(wanted), _live_keys(born, row, j), math.inf)
    for k in range(j + LANES, hi, LANES):
        keys = _live_keys(born, row, k)
        least = select(keys < least, keys, least)
    best = smallest(least)
    found = bits(leading == best)
    while not found:
        j += LANES
        found = bits((_keys(row, j) == best) & (load(born, j) > DEAD))
    return best, j + lowest_bit(found)


@inline
def _keys(row: Any, j: int) -> Any:
    values = load(row, j)
    return select(values < math.inf, values, -math.inf)


@inline
def _live_keys(born: Any, row: Any, j: int) -> Any:
    return select(load(born, j) > DEAD, _keys(row, j), math.inf)
