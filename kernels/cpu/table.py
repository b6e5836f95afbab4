"""The working distances, held as rows alone.

Writing a column of a matrix costs a cache miss per entry, so none is ever written. A merged
cluster keeps a row; an input point gets one from the `Source` when an engine visits it. A row
that is out of date catches up by reading its own column in the rows of younger clusters.
Columns stay in input order, and dead ones are squeezed out as they pile up.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .crew import make_posts
from .jit import inline, kernel
from .layout import LIVE_SHARE, NARROW, padded, row_stride
from .machine import shifted
from .source import DEAD, Source
from .vector import METHOD_CODES

NO_SLOT = -1

_STATE = np.dtype(
    [
        (name, np.int64)
        for name in (
            "method",
            "weighted",
            "columns",  # in use: dead ones and padding included
            "stride",  # from one row to the next
            "merges",
            "squeeze_at",  # the value of `merges` at which dead columns are due to go
            "slots",  # the rows that fit in the arena
            "touched",  # slots below this have been used
            "spare",  # how many of those are free again
            "parts",  # into how many a sweep is cut
            "fault_x",  # the columns of a non-finite distance, once one is found
            "fault_y",
        )
    ],
    align=True,
)
#: One pass over the columns; see `sweep`.
_TASK = np.dtype(
    [
        *[(name, np.int64) for name in ("x", "x_slot", "x_since", "y", "y_slot", "y_since")],
        *[(name, np.int64) for name in ("fill_from", "scan_from", "compare_below")],
        *[(name, np.float64) for name in ("height", "nx", "ny")],
    ],
    align=True,
)


class Table(NamedTuple):
    state: np.ndarray
    task: np.ndarray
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
    state, size = np.zeros(1, _STATE), np.ones(width)
    s = state[0]
    s["method"], s["fault_x"] = METHOD_CODES[method], -1
    _set_columns(s, n, len(arena))
    if weights is not None:
        s["weighted"], size[:n] = True, weights
    return Table(
        state=state,
        task=np.zeros(1, _TASK),
        posts=make_posts(threads),
        source=source.record,
        arena=arena,
        spare=np.empty(n + 1, np.int32),
        born=source.born,
        row=np.arange(width, dtype=np.int32),
        slot=np.full(width, NO_SLOT, np.int32),
        stamp=np.zeros(width, np.int32),
        size=size,
        bound=np.zeros(width),
        improved=np.zeros(width // 16, np.uint16),
        pairs=np.empty((n - 1, 2), np.int64),
        heights=np.empty(n - 1),
    )


def _set_columns(s: np.void, count: int, cells: int) -> None:
    stride = row_stride(count)
    s["columns"], s["stride"], s["slots"] = padded(count), stride, cells // stride
    s["squeeze_at"] += int((1 - LIVE_SHARE) * count) if count > NARROW else count


@inline
def may_continue(table: Table) -> bool:
    """Whether an engine can take another step before Python has to attend to the table."""
    s = table.state[0]
    busy = s.merges < min(len(table.heights), s.squeeze_at) and s.fault_x < 0
    return busy and s.spare + s.slots - s.touched >= 2


@inline
def take_slot(table: Table) -> int:
    s = table.state[0]
    if s.spare:
        s.spare -= 1
        return table.spare[s.spare]
    s.touched += 1
    return s.touched - 1


@inline
def drop_row(table: Table, x: int) -> None:
    s = table.state[0]
    table.spare[s.spare] = table.slot[x]
    s.spare += 1
    table.slot[x] = NO_SLOT


@inline
def entry(table: Table, x: int, j: int) -> float:
    """The value at column j in the row of x."""
    return table.arena[table.slot[x] * table.state[0].stride + j]


@inline
def record_merge(table: Table, x: int, y: int, height: float) -> None:
    s = table.state[0]
    table.pairs[s.merges, 0], table.pairs[s.merges, 1] = table.row[x], table.row[y]
    table.heights[s.merges] = height
    s.merges += 1


def live_columns(table: Table) -> np.ndarray:
    return np.flatnonzero(table.born != DEAD)


def row_waves(table: Table, stride: int, step: int) -> Iterator[np.ndarray]:
    """The slots in use, in groups whose rows can move to a shorter stride side by side.

    Up to `step` slots always form a group, which one thread must move in ascending order.
    """
    s = table.state[0]
    used = np.ones(s["touched"], bool)
    used[table.spare[: s["spare"]]] = False
    start = 0
    while start < len(used):
        # A wave's rows land on space that earlier waves have left.
        stop = max(start + step, start * int(s["stride"]) // stride)
        yield start + np.flatnonzero(used[start:stop])
        start = stop


@kernel
def squeeze_rows(
    arena: np.ndarray, slots: np.ndarray, live: np.ndarray, old_stride: int, new_stride: int
) -> None:
    for slot in slots:
        old, new = shifted(arena, slot * old_stride), shifted(arena, slot * new_stride)
        for j in range(len(live)):
            new[j] = old[live[j]]


def squeeze_columns(table: Table, live: np.ndarray) -> None:
    """Finish a squeeze, once the rows have moved."""
    count, s = len(live), table.state[0]
    for values in (table.born, table.row, table.slot, table.stamp, table.size, table.bound):
        values[:count] = values[live]
    table.born[count:] = DEAD
    _set_columns(s, count, len(table.arena))
