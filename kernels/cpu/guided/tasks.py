"""Compute the pending heights at and below a node, on any number of threads.

A height is the distance between a node's two children, so each pair of points is met once. Small
clusters would leave a block nearly empty, so one task may stand for several merges:

- length 0: a small cluster against itself, which yields every height within it;
- length 1: one child against the other, in pieces if they are large;
- longer: a spine, along which one cluster takes in small ones. Those are the columns, and the rows
  are the cluster that holds all but the last of them.

Threads take the tasks from the last to the first, so a height that one of them waits for is always
in the hands of another.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numba import types

from ..jit import callback, helper, inline, kernel
from ..machine import call, count_up, pointer, shifted
from ..means.clusters import signed
from .blocks import paste
from .segments import enlist, new_segment, take_apart, undo
from .shapes import BLOCK_CELLS, COLUMNS, ROWS
from .solver import (
    PENDING,
    SOLVER_TYPE,
    TASK,
    block_at,
    cursor_at,
    frame_at,
    items_of,
    node_at,
    publish_height,
    segment_at,
    step_at,
    task_at,
)
from .unwind import IN_PIECES, REDOING, enter, rewind, work_on_frame

_MOST_PARTS = ROWS // 4
_TASK_BYTES, _TAKEN, _ARRIVED = TASK.itemsize, 0, 1


@helper
def plan(s: Any, root: int) -> None:
    """List the tasks, parents first. `planned` is the pairs of points that they stand for."""
    count, index, sharing, s.planned = _add(s, 0, root), 0, 0, 0.0
    while index < count:
        task = task_at(s, index)
        size, index = node_at(s, task.node).size, index + 1
        light, heavy = children(s, task.node)
        if size <= ROWS and (_is_pending(s, light) or _is_pending(s, heavy)):
            s.planned += size * size
            continue
        task.length, narrow = 1, node_at(s, light).size
        count, wide = _add(s, count, light), size - narrow
        while _is_pending(s, heavy) and node_at(s, heavy).size > ROWS:
            light, below = children(s, heavy)
            if narrow + node_at(s, light).size > COLUMNS:
                break
            node_at(s, heavy).owner, node_at(s, heavy).column = task.node, task.length
            task.length, narrow = task.length + 1, narrow + node_at(s, light).size
            count, heavy = _add(s, count, light), below
        count = _add(s, count, heavy)
        s.planned += narrow * wide
        if task.length == 1 and narrow * wide > 2 * s.width**2 and sharing < s.sharable:
            task.row_parts = min(int(narrow) // s.width + 1, _MOST_PARTS)
            task.pieces = task.row_parts * min(int(wide) // s.width + 1, _MOST_PARTS)
            task.shared, sharing = sharing, sharing + 1
    s.task = count - 1


@inline
def _add(s: Any, count: int, node: int) -> int:
    if not _is_pending(s, node):
        return count
    task = task_at(s, count)
    task.node, task.length, task.pieces, task.taken, task.arrived = node, 0, 1, 0, 0
    return count + 1


@inline
def _is_pending(s: Any, node: int) -> bool:
    return node_at(s, node).height == PENDING


@inline
def children(s: Any, index: int) -> tuple[int, int]:
    """The lighter one first."""
    left, right = signed(node_at(s, index).left), signed(node_at(s, index).right)
    return (left, right) if node_at(s, right).size > node_at(s, left).size else (right, left)


@kernel
def advance(solver: np.ndarray, pairs: int) -> bool:
    """Go on for about `pairs` pairs, or until `task` is negative. False if it has to wait."""
    s = solver[0]
    until = s.done + pairs
    call(s.advance, (s, np.float64(until)))
    return s.task < 0 or s.done >= until


@functools.cache
def advance_function() -> Any:
    return callback(_advance, types.void(SOLVER_TYPE, types.float64), "unwind")


def _advance(s: Any, until: float) -> None:
    while s.task >= 0 and s.done < until:
        task = task_at(s, s.task)
        if not s.frames_open:
            s.piece = _count_up(s, _TAKEN)
            if s.piece < task.pieces:
                _start(s, task)
            else:
                s.task -= 1
        elif frame_at(s, s.frames_open - 1).phase == IN_PIECES:
            _hand_in(s, task)
        elif not work_on_frame(s):
            return
        elif not s.frames_open and task.length:
            publish_height(s, task.node, block_at(s, 0)[0])


@inline
def _count_up(s: Any, field: int) -> int:
    return count_up(shifted(pointer(s.tasks + s.task * _TASK_BYTES, np.int64), field))


@inline
def _start(s: Any, task: Any) -> None:
    s.steps_made = s.segments_made = s.blocks_open = 0
    s.rows_loaded = s.columns_loaded = -1
    for level in range(1 + (task.pieces > 1)):
        for side in range(2):
            root = new_segment(s)
            if level:
                _list_piece(s, task, side, root)
            else:
                _list_task(s, task, side, root)
            if task.pieces > 1 and not level:
                undo(s, root, side)
            else:
                take_apart(s, root, side)
            enter(s, side, root, segment_at(s, root).first)
        s.frames_open += 1
        if task.pieces > 1 and not level:
            rewind(s, 0)
            frame_at(s, 0).phase = IN_PIECES


@inline
def _list_task(s: Any, task: Any, side: int, root: int) -> None:
    light, heavy = children(s, task.node)
    if task.length == 0:
        enlist(s, root, task.node)
    elif task.length == 1:  # columns are what fills the vector lanes
        enlist(s, root, heavy if side else light)
    else:
        for _ in range(task.length if side else 1):
            enlist(s, root, light if side else heavy)
            light, heavy = children(s, heavy)


@inline
def _list_piece(s: Any, task: Any, side: int, root: int) -> None:
    """List this piece's share of the first frame's items, and note where that starts."""
    cursor, items = cursor_at(s, side), items_of(s, side)
    for k in range(segment_at(s, side).end - 1, cursor.now - 1, -1):
        items[step_at(s, k).place] = step_at(s, k).node
    parts = task.pieces // task.row_parts if side else task.row_parts
    part = s.piece // task.row_parts if side else s.piece % task.row_parts
    share, passed, first = segment_at(s, side).points / parts, 0.0, 0
    for place in range(cursor.count):
        size = node_at(s, items[place]).size
        owner, passed = int((passed + size / 2) / share), passed + size
        first += owner < part
        if owner == part:
            enlist(s, root, items[place])
    segment_at(s, side).lower = first


@inline
def _hand_in(s: Any, task: Any) -> None:
    """Whoever finishes the last piece goes on with the whole block."""
    shared, block = (
        shifted(pointer(s.shared, np.float64), task.shared * BLOCK_CELLS),
        block_at(s, 0),
    )
    row, column = segment_at(s, 0).lower, segment_at(s, 1).lower
    paste(shared, row, column, block, cursor_at(s, 2).count, cursor_at(s, 2 + 1).count)
    if _count_up(s, _ARRIVED) < task.pieces - 1:
        s.frames_open = 0
        return
    paste(block, 0, 0, shared, cursor_at(s, 0).count, cursor_at(s, 1).count)
    frame_at(s, 0).phase = REDOING
