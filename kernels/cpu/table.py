"""The working distances, held as rows alone.

Writing a column of a matrix costs a cache miss per entry, so none is ever written. A merged
cluster keeps a row; an input point gets one from the `Source` when an engine visits it. A row
that is out of date catches up by reading its own column in the rows of younger clusters.
Columns stay in input order, and dead ones are squeezed out as they pile up.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .crew import make_posts
from .jit import inline, kernel
from .layout import LIVE_SHARE, NARROW, padded, row_stride
from .source import DEAD, POINT, Source
from .sweep import CURRENT, NO_COMPARE, NO_SCAN, NOWHERE, SWEEP, UNFILLED, part_function, run
from .vector import LANES, METHOD_CODES

NO_SLOT = -1
#: Prim's algorithm has two rows.
_NEWEST_SLOT, TREE_SLOT = 0, 1

inline(row_stride)  # registered here, as the planner uses it without numba

_STATE = np.dtype(
    [
        (name, np.int64)
        for name in (
            "merges",
            "lowest",  # the first live column
            "squeeze_at",  # the value of `merges` at which dead columns are due to go
            "slots",  # the rows that fit in the arena
            "touched",  # slots below this have been used
            "spare",  # how many of those are free again
            "fault_x",  # the columns of a non-finite distance, once one is found
            "fault_y",
        )
    ],
    align=True,
)


class Table(NamedTuple):
    state: np.ndarray
    sweep: np.ndarray
    posts: np.ndarray
    source: np.ndarray
    arena: np.ndarray  # the row in slot s starts at s * stride
    spare: np.ndarray  # a stack, so that the slot reused next is still in cache
    # By column:
    born: np.ndarray  # DEAD, POINT, or the value of `merges` just after the cluster was made
    row: np.ndarray  # an input row that belongs to the cluster
    slot: np.ndarray
    stamp: np.ndarray  # the value of `merges` at which its row was last up to date
    size: np.ndarray
    bound: np.ndarray  # what a sweep compares the new row with
    improved: np.ndarray  # a bit for each column at which the new row was below `bound`
    # By merge:
    pairs: np.ndarray
    heights: np.ndarray


def make_table(
    source: Source, method: str, weights: np.ndarray | None, arena: np.ndarray, threads: int
) -> Table:
    n, width = source.n, padded(source.n)
    whole, real = np.zeros((4, width), np.int32), np.zeros((2, width))
    table = Table(
        np.zeros(1, _STATE),
        np.zeros(1, SWEEP),
        make_posts(threads),
        source.record,
        arena,
        spare=whole[0],
        born=source.born,
        row=whole[1],
        slot=whole[2],
        stamp=whole[3],
        size=real[0],
        bound=real[1],
        improved=np.zeros(width // LANES, np.uint16),
        pairs=np.empty((n - 1, 2), np.int64),
        heights=np.empty(n - 1),
    )
    _initialise(table, METHOD_CODES[method], weights is not None, part_function().address)
    if weights is not None:
        table.size[:n] = weights
    return table


@kernel
def _initialise(table: Table, method: int, weighted: bool, do_part: int) -> None:
    for j in range(len(table.born)):
        table.row[j], table.slot[j], table.size[j] = j, NO_SLOT, 1.0
    table.state[0].fault_x = NOWHERE
    s = table.sweep[0]
    s.method, s.weighted, s.parts, s.do_part = method, weighted, 1, do_part
    s.posts, s.source = table.posts.ctypes.data, table.source.ctypes.data
    s.arena, s.born = table.arena.ctypes.data, table.born.ctypes.data
    s.slot, s.size = table.slot.ctypes.data, table.size.ctypes.data
    s.bound, s.improved = table.bound.ctypes.data, table.improved.ctypes.data
    resize(table, len(table.heights) + 1)


@inline
def resize(table: Table, count: int) -> None:
    """Start using `count` columns, all of them alive."""
    state, sweep = table.state[0], table.sweep[0]
    sweep.columns, sweep.stride = (count + LANES - 1) & -LANES, row_stride(count)
    state.slots, state.lowest = len(table.arena) // sweep.stride, 0
    state.squeeze_at += int((1 - LIVE_SHARE) * count) if count > NARROW else count


@inline
def may_continue(table: Table) -> bool:
    """Whether an engine can take another step before Python has to attend to the table."""
    s = table.state[0]
    busy = s.merges < min(len(table.heights), s.squeeze_at) and s.fault_x == NOWHERE
    return busy and s.spare + s.slots - s.touched >= 2


@inline
def entry(table: Table, x: int, j: int) -> float:
    """The value at column j in the row of x."""
    return table.arena[table.slot[x] * table.sweep[0].stride + j]


@inline
def nearest(table: Table, x: int, first: int) -> tuple[float, int]:
    """The nearest live column to x from `first` on, the lowest on ties, and its distance.

    A point's row is filled only that far, so the caller drops it if live columns lie before.
    """
    s, born = table.sweep[0], table.born[x]
    s.x, s.y = x, NOWHERE
    s.x_slot, s.x_since = _claim_row(table, x)
    s.fill_from, s.scan_from = first if born == POINT else table.state[0].lowest, first
    table.born[x] = DEAD  # hides x from its own search
    found = _run_sweep(table, x)
    table.born[x] = born
    return found


@inline
def merge(table: Table, x: int, y: int, height: float, with_bounds: bool) -> tuple[float, int]:
    """Merge x into y. `with_bounds` compares the columns below y, and searches those above."""
    s = table.sweep[0]
    s.x, s.y, s.fill_from = x, y, table.state[0].lowest
    s.x_slot, s.x_since = _claim_row(table, x)
    s.y_slot, s.y_since = _claim_row(table, y)
    s.height, s.nx, s.ny = height, table.size[x], table.size[y]
    s.scan_from, s.compare_below = (y, y) if with_bounds else (NO_SCAN, NO_COMPARE)
    table.born[x] = table.born[y] = DEAD
    found = _run_sweep(table, x)
    record_merge(table, x, y, height)
    _drop_row(table, x)
    table.size[y] += table.size[x]
    table.born[y] = table.stamp[y] = table.state[0].merges
    while table.born[table.state[0].lowest] == DEAD:
        table.state[0].lowest += 1
    return found


@inline
def _run_sweep(table: Table, x: int) -> tuple[float, int]:
    distance, column = run(table.sweep[0])
    if distance == -math.inf:
        table.state[0].fault_x, table.state[0].fault_y = x, column
    return distance, column


@inline
def record_merge(table: Any, x: int, y: int, height: float) -> None:
    s = table.state[0]
    table.pairs[s.merges, 0], table.pairs[s.merges, 1] = table.row[x], table.row[y]
    table.heights[s.merges] = height
    s.merges += 1


@inline
def absorb(table: Table, x: int) -> tuple[float, int]:
    """Add x to Prim's tree, and find the column that is nearest to the tree."""
    s = table.sweep[0]
    s.x, s.x_slot, s.x_since = x, _NEWEST_SLOT, UNFILLED
    s.y, s.y_slot, s.y_since = x, TREE_SLOT, CURRENT
    s.fill_from, s.scan_from, s.compare_below = 0, 0, NO_COMPARE
    table.born[x] = DEAD
    return _run_sweep(table, x)


@inline
def release(table: Table, x: int) -> None:
    """Take back a point's row, which the source can give again."""
    if table.born[x] == POINT and table.slot[x] != NO_SLOT:
        _drop_row(table, x)


@inline
def _drop_row(table: Table, x: int) -> None:
    s = table.state[0]
    table.spare[s.spare] = table.slot[x]
    s.spare += 1
    table.slot[x] = NO_SLOT


@inline
def _claim_row(table: Table, x: int) -> tuple[int, int]:
    """The slot of the row of x, and what the coming sweep has to do to that row."""
    s = table.state[0]
    since = CURRENT if table.stamp[x] == s.merges else table.stamp[x]
    if table.slot[x] == NO_SLOT:
        since = UNFILLED
        if s.spare:
            s.spare -= 1
            table.slot[x] = table.spare[s.spare]
        else:
            table.slot[x] = s.touched
            s.touched += 1
    table.stamp[x] = s.merges
    return table.slot[x], since
