"""Take a list of clusters apart into its points, in lists that fit one side of a block.

A segment undoes the merges in its list, youngest first, until the list holds only points or is
full. The two halves of a full list each start a segment of their own.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..jit import helper, inline
from ..machine import stack_cells
from .shapes import COLUMNS, ROWS
from .solver import items_of, node_at, segment_at, step_at

_PLACE_BITS = 8
_QUEUE = COLUMNS + 1


@inline
def new_segment(s: Any) -> int:
    """An empty one."""
    segment = segment_at(s, s.segments_made)
    segment.top, segment.points, segment.lower = 0, 0.0, 0
    s.segments_made += 1
    return s.segments_made - 1


@inline
def enlist(s: Any, index: int, node: int) -> None:
    segment = segment_at(s, index)
    items_of(s, index)[segment.top] = node
    segment.top += 1
    segment.points += node_at(s, node).size


@helper
def take_apart(s: Any, root: int, side: int) -> None:
    """Undo the newest segment and all that follow from it."""
    index, half = root, (COLUMNS if side else ROWS) // 2
    while index < s.segments_made:
        if undo(s, index, side):
            segment_at(s, index).lower = s.segments_made
            for first in range(0, 2 * half, half):
                child = new_segment(s)
                for place in range(first, first + half):
                    enlist(s, child, items_of(s, index)[place])
        index += 1


@helper
def undo(s: Any, index: int, side: int) -> bool:
    """Whether a merge is left over. `edge` names it, and is 0 otherwise."""
    segment, items = segment_at(s, index), items_of(s, index)
    queue, queued, count = stack_cells(_QUEUE, np.int64), 0, segment.top
    queue[0], segment.first, made = 0, s.steps_made, s.steps_made
    for place in range(count):
        queued = _enqueue(queue, queued, items[place], place, s.n)
    while queued and count < (COLUMNS if side else ROWS):
        place, step = queue[queued] & (1 << _PLACE_BITS) - 1, step_at(s, made)
        node = node_at(s, items[place])
        step.node, step.place, step.height = items[place], place, node.height
        items[place], items[count] = node.left, node.right
        queued = _enqueue(queue, queued - 1, node.left, place, s.n)
        queued = _enqueue(queue, queued, node.right, count, s.n)
        count, made = count + 1, made + 1
    segment.bottom, segment.end, segment.edge = count, made, queue[queued] >> _PLACE_BITS
    s.steps_made = made
    return queued > 0


@inline
def _enqueue(queue: Any, queued: int, node: int, place: int, n: int) -> int:
    """Keep the merges among the items sorted, from `queue[1]` on."""
    if node < n:
        return queued
    key, at = np.int64(node) << _PLACE_BITS | place, queued
    while queue[at] > key:
        queue[at + 1] = queue[at]
        at -= 1
    queue[at + 1] = key
    return queued + 1
