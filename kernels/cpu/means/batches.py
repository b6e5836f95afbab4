"""Borůvka's searches of a tree of boxes, for all the queries in one leaf at once.

Neighbours in space open the same boxes, so they share one walk. Their lists lie side by side, a
query to a lane, and take in a point with no branch to mispredict.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..jit import inline, kernel
from ..machine import aligned, lowest_bit
from ..vector import LANES, bits, lanes_of, load, select, store, zeros_like
from .boxes import MIXED, MOST_LEVELS, Boxes, Stack, add_gaps, largest, make_stack, push
from .clusters import NOBODY, signed, unsigned
from .ties import Sink, put, radius

_LONG_WORK = 40_000_000  # about 50 ms
_RECORDS = 64
_PAST_RECORD = 1.001  # so that the lists hold what ties with it


class Batch(NamedTuple):
    stack: Stack
    #: By place in the list, then by lane. With no places, every find goes straight to the sink.
    keys: np.ndarray
    ids: np.ndarray  # floats, so that they blend as the keys do
    radii: np.ndarray  # by lane; -inf where no query is
    box: np.ndarray  # the queries' lows and highs
    #: By the last bits of a tag: the latest such tag, and the least cost found for it so far.
    records: np.ndarray


def make_batch(list_length: int, d: int) -> Batch:
    cells = aligned((2 * list_length + 2, LANES))
    cells[0] = -math.inf  # what `_insert` finds before the first place
    keys, ids = cells[1 : list_length + 1], cells[list_length + 1 : -1]
    return Batch(make_stack(), keys, ids, cells[-1], np.empty((2, d)), np.empty((_RECORDS, 2)))


@kernel
def fill(boxes: Boxes, sink: Sink, queries: np.ndarray, b: Batch) -> tuple[int, int]:
    """Find the ascending queries' points of other tags. Slots must be the points' own numbers.

    Only a tree's cheapest edges count, so a search goes little further than the best one yet.
    It stops early once the work is long. Returns the queries done and the vectors of costs taken.
    """
    done = work = 0
    for k in range(_RECORDS):
        b.records[k, 0] = MIXED
    while done < len(queries) and work * (8 + b.box.shape[1]) < _LONG_WORK:
        home, first = signed(queries[done]) // LANES, done
        store(b.radii, 0, -math.inf)
        while done < len(queries) and queries[done] // LANES == home:
            i, done = unsigned(queries[done]), done + 1
            b.radii[i % unsigned(LANES)] = min(radius(sink, i), _record(boxes, b, i) * _PAST_RECORD)
        for place in range(len(b.keys)):
            store(b.keys, place * LANES, load(b.radii, 0))
            store(b.ids, place * LANES, NOBODY)
        work += _walk(boxes, sink, b, home, _enclose(boxes, b, home))
        for k in range(first, done if len(b.keys) else first):
            _hand_in(boxes, sink, b, unsigned(queries[k]))
    return done, work


@inline
def _record(boxes: Boxes, b: Batch, i: int) -> float:
    tag = boxes.leaf_tags[i]
    place = unsigned(tag & _RECORDS - 1)
    return b.records[place, 1] if b.records[place, 0] == tag else math.inf


@inline
def _hand_in(boxes: Boxes, sink: Sink, b: Batch, i: int) -> None:
    lane, tag = i % unsigned(LANES), boxes.leaf_tags[i]
    for place in range(len(b.keys)):
        put(sink, signed(i), place, signed(b.ids[place, lane]), b.keys[place, lane])
    if b.ids[0, lane] != NOBODY:
        place, least = unsigned(tag & _RECORDS - 1), min(b.keys[0, lane], _record(boxes, b, i))
        b.records[place, 0], b.records[place, 1] = tag, least


@inline
def _enclose(boxes: Boxes, b: Batch, home: int) -> int:
    """Fit the box to the queries. Returns a tag that all of them have, or one that nothing has."""
    asking = load(b.radii, 0) > -math.inf
    for k in range(b.box.shape[1]):
        x = load(boxes.leaves, _start(boxes.leaves, home, k))
        b.box[0, k], b.box[1, k] = -largest(asking, 0.0 - x), largest(asking, x)
    tag = boxes.leaf_tags[home * LANES + lowest_bit(bits(asking) | 1 << LANES - 1)]
    return MIXED - 1 if bits(asking) & ~bits(load(boxes.leaf_tags, home * LANES) == tag) else tag


@inline
def _walk(boxes: Boxes, sink: Sink, b: Batch, home: int, tag: int) -> int:
    """It climbs from the queries' own leaf, so the radii are tight by the time they matter."""
    work, stack, widest = 0, b.stack, _widest(b)
    above, done, lanes = home, 0, bits(load(b.radii, 0) > -math.inf)
    for top in range(len(boxes.first) - 1):
        level, node, depth = top, above, 0
        while lanes:
            if level == 0:
                work += _scan_leaf(boxes, sink, b, home, node, lanes, tag)
                widest = _widest(b)
            else:
                place = boxes.first[unsigned(level)] + node
                bounds = _from_box(boxes, b, place)
                near = bits(bounds < widest) & ~bits(load(boxes.node_tags, place * LANES) == tag)
                depth = push(stack, depth, bounds, near & ~done, level - 1, node * LANES)
                work += 1
            lanes = done = 0
            while depth and not lanes:
                depth -= 1
                if stack.bounds[unsigned(depth)] < widest:
                    node, level = divmod(stack.places[unsigned(depth)], MOST_LEVELS)
                    lanes, work = _lanes_near(boxes, b, home, level, node), work + 1
        above, done, lanes = above // LANES, 1 << above % LANES, 1
    return work


@inline
def _scan_leaf(
    boxes: Boxes, sink: Sink, b: Batch, home: int, leaf: int, lanes: int, tag: int
) -> int:
    tags, hits, work = load(boxes.leaf_tags, leaf * LANES), 0, 0
    lanes = lanes if ~bits(tags == tag) & (1 << LANES) - 1 else 0
    while lanes:
        lane, lanes, work = lowest_bit(lanes), lanes & lanes - 1, work + 1
        near = _costs(boxes, b, home, lane, leaf) < b.radii[unsigned(lane)]
        hits |= bits(near) & ~bits(tags == boxes.leaf_tags[unsigned(home * LANES + lane)])
    while hits:
        lane, hits, work = lowest_bit(hits), hits & hits - 1, work + 2
        j = leaf * LANES + lane
        own = load(boxes.leaf_tags, home * LANES) == boxes.leaf_tags[unsigned(j)]
        costs = select(own, math.inf, _costs(boxes, b, leaf, lane, home))
        if len(b.keys):
            _insert(b, costs, j)
            continue
        store(b.stack.lanes, 0, costs)
        finders = bits(costs < load(b.radii, 0))
        while finders:
            lane, finders = lowest_bit(finders), finders & finders - 1
            put(sink, home * LANES + lane, 0, j, b.stack.lanes[unsigned(lane)])
    if len(b.keys):
        store(b.radii, 0, load(b.keys, (len(b.keys) - 1) * LANES))
    return work


@inline
def _insert(b: Batch, costs: Any, j: int) -> None:
    """Entries that cost more move down a place."""
    for at in range((len(b.keys) - 1) * LANES, -1, -LANES):
        keys, before = load(b.keys, at), load(b.keys, at - LANES)
        ids = select(costs < keys, j, load(b.ids, at))
        store(b.ids, at, select(costs < before, load(b.ids, at - LANES), ids))
        keys = select(keys < costs, keys, costs)
        store(b.keys, at, select(before > keys, before, keys))


@inline
def _costs(boxes: Boxes, b: Batch, leaf: int, lane: int, other: int) -> Any:
    """From one point to all of another leaf."""
    sums = zeros_like(b.radii)
    for k in range(b.box.shape[1]):
        x = boxes.leaves[unsigned(leaf), unsigned(k), unsigned(lane)]
        sums = add_gaps(boxes.norm, sums, load(boxes.leaves, _start(boxes.leaves, other, k)) - x)
    return sums


@inline
def _from_box(boxes: Boxes, b: Batch, place: int) -> Any:
    """Bounds from the queries' box to each entry of a node."""
    d, sums = b.box.shape[1], zeros_like(b.radii)
    for k in range(d):
        below = load(boxes.nodes, _start(boxes.nodes, place, k)) - b.box[1, k]
        above = b.box[0, k] - load(boxes.nodes, _start(boxes.nodes, place, d + k))
        gaps = select(below > above, below, above)
        sums = add_gaps(boxes.norm, sums, select(gaps > 0.0, gaps, 0.0))
    return sums


@inline
def _lanes_near(boxes: Boxes, b: Batch, home: int, level: int, node: int) -> int:
    """The queries that may find something in a node."""
    d, sums = b.box.shape[1], zeros_like(b.radii)
    entry = boxes.first[unsigned(level + 1)] * LANES + node
    place, lane = divmod(unsigned(entry), unsigned(LANES))
    for k in range(d):
        x = load(boxes.leaves, _start(boxes.leaves, home, k))
        low, high = (
            boxes.nodes[place, unsigned(k), lane],
            boxes.nodes[place, unsigned(d + k), lane],
        )
        inside = select(x < low, low, x)
        sums = add_gaps(boxes.norm, sums, select(inside > high, high, inside) - x)
    own = load(boxes.leaf_tags, home * LANES) == boxes.node_tags[unsigned(entry)]
    return bits(sums < load(b.radii, 0)) & ~bits(own)


@inline
def _widest(b: Batch) -> float:
    return largest(lanes_of(-1), load(b.radii, 0))


@inline
def _start(cells: np.ndarray, block: int, row: int) -> int:
    return (block * cells.shape[1] + row) * LANES
