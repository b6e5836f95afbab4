"""Take a list of clusters apart into its points, in lists that fit one side of a block.

A segment undoes the merges in its list, youngest first, until the list holds only points or is
full. The two halves of a full list each start a segment of their own.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..jit import helper, inline
from ..machine import lowest_bit, pointer
from ..means.clusters import signed
from .shapes import COLUMNS, ROWS
from .solver import items_of, node_at, segment_at, step_at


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
    segment, items, last = segment_at(s, index), items_of(s, index), 2 * s.n - 1
    words, groups = pointer(s.words, np.int64), pointer(s.groups, np.int64)
    segment.first, made, count, group, youngest = s.steps_made, s.steps_made, segment.top, 0, 0
    for place in range(count):
        _mark(s, last - items[place], place)
    while count:
        while not groups[group]:
            group += 1
        word = group << 6 | lowest_bit(groups[group])
        age = word << 6 | lowest_bit(words[word])
        youngest = last - age
        if youngest < s.n or count == (COLUMNS if side else ROWS):
            break
        words[word] &= words[word] - 1
        groups[group] &= groups[group] - (words[word] == 0)
        place, node, step = pointer(s.places, np.uint8)[age], node_at(s, youngest), step_at(s, made)
        step.node, step.place, step.height = youngest, place, node.height
        items[place], items[count] = node.left, node.right
        _mark(s, last - node.left, signed(place))
        _mark(s, last - node.right, count)
        count, made = count + 1, made + 1
    for place in range(count):
        words[last - items[place] >> 6] = groups[last - items[place] >> 12] = 0
    segment.bottom, segment.end, s.steps_made = count, made, made
    segment.edge = youngest if youngest >= s.n else 0
    return segment.edge > 0


@inline
def _mark(s: Any, age: int, place: int) -> None:
    """Listed nodes are bits in `words`, youngest first, and words in use are bits in `groups`."""
    pointer(s.words, np.int64)[age >> 6] |= 1 << (age & 63)
    pointer(s.groups, np.int64)[age >> 12] |= 1 << (age >> 6 & 63)
    pointer(s.places, np.uint8)[age] = place
