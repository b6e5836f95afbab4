"""Recompute, bit for bit, the distances that SciPy's matrix holds between two lists of clusters.

Each came from the update at the younger cluster's birth, whose inputs came about the same way, and
so on down to distances between points. So both lists are followed back in time through their
`segments`. Where one is cut in half, each half is solved in turn and the blocks are joined; where
both hold only points, the block is computed. The merges are then done again on it.

Frames stand in for recursion, so the work can pause.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..jit import helper, inline
from ..machine import pointer, shifted
from ..vector import update
from .blocks import fill_block, paste
from .lines import merge_lines
from .shapes import COLUMNS, ROWS, SIZES, STRIDE
from .solver import (
    PENDING,
    block_at,
    cursor_at,
    frame_at,
    fresh_height,
    node_at,
    publish_height,
    segment_at,
    step_at,
    task_at,
)

#: A frame's phases. The block of one `IN_PIECES` is made by several threads; see `tasks`.
NEW, _FIRST_HALF, _SECOND_HALF, REDOING, IN_PIECES = range(5)
_NEVER, _SPINS = 2**40, 150_000
_TINY_HEIGHT = 1e-100


@inline
def enter(s: Any, side: int, segment: int, entry: int) -> None:
    """Start one side of the next frame with the steps before `entry` undone."""
    cursor = cursor_at(s, 2 * s.frames_open + side)
    cursor.segment, cursor.entry, frame_at(s, s.frames_open).phase = segment, entry, NEW


@inline
def work_on_frame(s: Any) -> bool:
    """Take the top frame a phase further. False if it has to wait for another thread."""
    depth = s.frames_open - 1
    frame, rows, columns = frame_at(s, depth), cursor_at(s, 2 * depth), cursor_at(s, 2 * depth + 1)
    if frame.phase == _FIRST_HALF or (frame.phase == NEW and rewind(s, depth)):
        _descend(s, depth)
        return True
    if frame.phase == _SECOND_HALF:
        _join(s, depth)
    elif frame.phase == NEW:
        fill_block(s, rows.segment, columns.segment, block_at(s, s.blocks_open))
        s.blocks_open += 1
        s.done += rows.count * columns.count
    frame.phase = REDOING
    if not _redo(s, rows, columns, block_at(s, s.blocks_open - 1)):
        return False
    s.frames_open -= 1
    return True


@helper
def rewind(s: Any, depth: int) -> bool:
    """Go back to when a side is full, which `cut` then names. False if only points are left."""
    row_edge = segment_at(s, cursor_at(s, 2 * depth).segment).edge
    column_edge = segment_at(s, cursor_at(s, 2 * depth + 1).segment).edge
    frame_at(s, depth).cut, edge = column_edge > row_edge, max(row_edge, column_edge)
    for side in range(2):
        cursor = cursor_at(s, 2 * depth + side)
        segment, now = segment_at(s, cursor.segment), cursor.entry
        if segment.edge == edge:
            now = segment.end
        while now < segment.end and step_at(s, now).node > edge:
            now += 1
        cursor.now, cursor.count = now, segment.top + now - segment.first
    return edge > 0


@inline
def _descend(s: Any, depth: int) -> None:
    frame = frame_at(s, depth)
    lower = segment_at(s, cursor_at(s, 2 * depth + frame.cut).segment).lower
    half = lower + (_upper_is_heavier(s, lower) == (frame.phase == NEW))
    other = cursor_at(s, 2 * depth + 1 - frame.cut)
    enter(s, frame.cut, half, segment_at(s, half).first)
    enter(s, 1 - frame.cut, other.segment, other.now)
    frame.phase += 1
    s.frames_open += 1


@inline
def _upper_is_heavier(s: Any, lower: int) -> bool:
    return segment_at(s, lower + 1).points > segment_at(s, lower).points


@inline
def _join(s: Any, depth: int) -> None:
    """Make one block of the two halves at the top of the stack."""
    s.blocks_open -= 1
    top, stack, cut = s.blocks_open, pointer(s.stack, np.int64), frame_at(s, depth).cut
    if _upper_is_heavier(s, segment_at(s, cursor_at(s, 2 * depth + cut).segment).lower):
        stack[top - 1], stack[top] = stack[top], stack[top - 1]
    row, column = (1 - cut) * (ROWS // 2), cut * (COLUMNS // 2)
    rows, columns = cursor_at(s, 2 * depth).count - row, cursor_at(s, 2 * depth + 1).count - column
    paste(block_at(s, top - 1), row, column, block_at(s, top), rows, columns)


@inline
def _redo(s: Any, rows: Any, columns: Any, block: Any) -> bool:
    while True:
        row_node = step_at(s, rows.now - 1).node if rows.now > rows.entry else _NEVER
        node = step_at(s, columns.now - 1).node if columns.now > columns.entry else _NEVER
        if row_node == node == _NEVER:
            return True
        side = np.intp(node < row_node)
        cursor, across, pitch = (columns, rows, 1) if side else (rows, columns, STRIDE)
        step, sizes = step_at(s, cursor.now - 1), shifted(block, SIZES + side * STRIDE)
        x, y = np.intp(step.place), cursor.count - 1
        if step.height == PENDING and not _find_height(s, step, y, block):
            return False
        cursor.now, cursor.count = cursor.now - 1, y
        height, nx, ny = step.height, sizes[x], sizes[y]
        a, b = shifted(block, x * pitch), shifted(block, y * pitch)
        others = shifted(block, SIZES + (1 - side) * STRIDE)
        # No distance that matters is below the height, and among tame points none is tiny.
        if across.count > 2 and (height > _TINY_HEIGHT or (height == 0 and s.tame)):
            merge_lines(s.method, side, (a, b, others), (across.count, height, nx, ny))
        else:
            for j in range(across.count):
                at = j * (STRIDE + 1 - pitch)
                a[at] = update(s.method, a[at], b[at], height, nx, ny, others[j])
        sizes[x] = nx + ny


@helper
def _find_height(s: Any, step: Any, y: int, block: Any) -> bool:
    """A task's own merges find their heights in its block. Others are waited for, briefly."""
    task, node, x = task_at(s, s.task), node_at(s, step.node), step.place
    if fresh_height(s, step.node) == PENDING:
        if task.length == 0:
            publish_height(s, step.node, block[x * STRIDE + y])
        elif node.owner == task.node:
            heavy = y if block[SIZES + y] > block[SIZES + x] else x
            publish_height(s, step.node, block[heavy * STRIDE + node.column])
    for _ in range(_SPINS):
        step.height = fresh_height(s, step.node)
        if step.height != PENDING:
            return True
    return False
