"""A tree of bounding boxes over the means, for exact searches at low d.

Each node has `LANES` children side by side, so one run of vector code tests them all, and the
same goes for the means in a leaf. The layout is implicit: entry e of one level is node e of the
level below. Level 0 holds the leaves, whose entries are called slots.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..jit import helper, inline, kernel
from ..machine import aligned, lowest_bit
from ..vector import LANES, bits, lanes_of, load, multiply_add, select, smallest, store, zeros_like
from .clusters import AVERAGE, WARD, Clusters, signed, unsigned
from .shortlists import Shortlists, offer, radius

#: The tag of an entry below which tags differ. No search skips it.
MIXED = -1
#: How gaps add up to a cost. Single linkage needs no means, so it may use any of these.
SQUARES, SUM, LARGEST = range(3)
MOST_LEVELS = 8  # enough for 2^31 slots
_LONG_WORK = 20_000_000  # about 50 ms


class Boxes(NamedTuple):
    #: By leaf: coordinates, `give` and `spread`, then by lane. An empty slot lies at infinity.
    leaves: np.ndarray
    #: By node: lows, highs, most `give` and least `spread`, then by lane.
    nodes: np.ndarray
    first: np.ndarray  # by level above 0: its first node
    ids: np.ndarray  # by slot
    slots: np.ndarray  # by cluster
    leaf_tags: np.ndarray  # by slot
    node_tags: np.ndarray  # by entry
    norm: int


class Stack(NamedTuple):
    places: np.ndarray  # node * MOST_LEVELS + level
    bounds: np.ndarray
    lanes: np.ndarray  # one vector, for reading a lane at a time


def make_stack() -> Stack:
    return Stack(
        np.empty(MOST_LEVELS * LANES, np.int64), np.empty(MOST_LEVELS * LANES), aligned((LANES,))
    )


def make_boxes(c: Clusters, order: np.ndarray, norm: int) -> Boxes:
    """A tree of the clusters in `order`, which should be k-d order."""
    d, counts = c.means.shape[1], [-(-len(order) // LANES)]
    while counts[-1] > 1:
        counts.append(-(-counts[-1] // LANES))
    first = np.cumsum([0, 0, *counts[1:]])
    leaves, nodes = aligned((counts[0], d + 2, LANES)), aligned((first[-1], 2 * d + 2, LANES))
    leaves[-1, :d], leaves[-1, d:] = math.inf, 0.0
    nodes[:, :d], nodes[:, d : 2 * d], nodes[:, 2 * d :] = math.inf, -math.inf, 0.0
    slots = np.empty(len(c.means), np.int32)
    slots[order] = np.arange(len(order), dtype=np.int32)
    leaf_tags, node_tags = (
        np.full(count * LANES, MIXED, np.int32) for count in (counts[0], first[-1])
    )
    boxes = Boxes(leaves, nodes, first, order, slots, leaf_tags, node_tags, norm)
    reseat(c, boxes, order)
    return boxes


@kernel
def reseat(c: Clusters, boxes: Boxes, changed: np.ndarray) -> None:
    """Take in many clusters that moved or died."""
    for i in changed:
        _seat(c, boxes, i)
    count = len(boxes.leaves)
    for level in range(len(boxes.first) - 2):
        for node in range(count):
            _enclose(boxes, level, node)
        count = -(-count // LANES)


@helper
def reseat_one(c: Clusters, boxes: Boxes, i: int, tag: int) -> None:
    _seat(c, boxes, i)
    node = signed(boxes.slots[i])
    boxes.leaf_tags[node] = tag
    for level in range(len(boxes.first) - 2):
        node //= LANES
        _enclose(boxes, level, node)


@kernel
def retag(boxes: Boxes, labels: np.ndarray) -> None:
    """Tag each slot with its cluster's label, and each entry with the tag that all below share."""
    for slot, i in enumerate(boxes.ids):
        boxes.leaf_tags[unsigned(slot)] = labels[unsigned(i)]
    below, count = boxes.leaf_tags, len(boxes.leaves)
    for level in range(1, len(boxes.first) - 1):
        above = boxes.node_tags[boxes.first[level] * LANES :]
        for node in range(count):
            tag = below[node * LANES]
            above[node] = tag if bits(load(below, node * LANES) == tag) + 1 == 1 << LANES else MIXED
        below, count = above, -(-count // LANES)


@kernel
def fill(
    c: Clusters, boxes: Boxes, lists: Shortlists, queries: np.ndarray, stack: Stack
) -> tuple[int, int]:
    """Fill the queries' cleared lists.

    It stops early once the work is long. Returns the queries done and the nodes visited.
    """
    done = visits = 0
    while done < len(queries) and visits * (8 + c.means.shape[1]) < _LONG_WORK:
        visits += search(c, boxes, lists, signed(queries[done]), (1, 0), stack)
        done += 1
    return done, visits


@inline
def search(
    c: Clusters, boxes: Boxes, lists: Shortlists, i: int, skip: tuple[int, int], stack: Stack
) -> int:
    """Offer to list i every cluster within its radius, but for those with a tag in range `skip`.

    The search climbs from the query's own leaf, so the radius is tight by the time it matters.
    """
    visits, home = 0, signed(boxes.slots[i])
    for home_level in range(len(boxes.first) - 1):
        # The entry from which we came is done with, or is the query itself.
        level, node, done, depth = home_level, home // LANES, 1 << home % LANES, 0
        home = node
        while True:
            visits += 1
            if level == 0:
                _scan_leaf(c, boxes, lists, i, node, _open(boxes.leaf_tags, node, skip) & ~done)
            else:
                place = boxes.first[unsigned(level)] + node
                bounds = _box_bounds(c, boxes, i, place)
                near = bits(bounds < radius(lists, i)) & _open(boxes.node_tags, place, skip)
                depth = push(stack, depth, bounds, near & ~done, level - 1, node * LANES)
            while depth and stack.bounds[unsigned(depth - 1)] >= radius(lists, i):
                depth -= 1
            if not depth:
                break
            depth, done = depth - 1, 0
            node, level = divmod(stack.places[unsigned(depth)], MOST_LEVELS)
    return visits


@inline
def _open(tags: np.ndarray, node: int, skip: tuple[int, int]) -> int:
    found = load(tags, node * LANES)
    return ~bits((found >= skip[0]) & (found <= skip[1]))


@inline
def _scan_leaf(c: Clusters, boxes: Boxes, lists: Shortlists, i: int, leaf: int, lanes: int) -> None:
    d, sums = c.means.shape[1], zeros_like(c.means)
    start = leaf * (d + 2) * LANES
    for k in range(d):
        gaps = load(boxes.leaves, start + k * LANES) - c.means[unsigned(i), unsigned(k)]
        sums = add_gaps(boxes.norm, sums, gaps)
    costs = _weigh(c, i, sums, boxes.leaves, start + d * LANES)
    lanes &= bits(costs < radius(lists, i))
    while lanes:
        # Cheapest first: each offer then shrinks the radius as far as it can.
        least = smallest(select(lanes_of(lanes), costs, math.inf))
        lane = lowest_bit(bits(costs == least) & lanes)
        offer(lists, i, boxes.ids[unsigned(leaf * LANES + lane)], least)
        lanes &= bits(costs < radius(lists, i)) & ~(1 << lane)


@inline
def _box_bounds(c: Clusters, boxes: Boxes, i: int, place: int) -> Any:
    """Rounding is monotone and the steps are those of a leaf, so these are true lower bounds."""
    d, sums = c.means.shape[1], zeros_like(c.means)
    start = place * (2 * d + 2) * LANES
    for k in range(d):
        x, low = c.means[unsigned(i), unsigned(k)], load(boxes.nodes, start + k * LANES)
        high = load(boxes.nodes, start + (d + k) * LANES)
        inside = select(low > x, low, x)
        gaps = select(high < inside, high, inside) - x
        sums = add_gaps(boxes.norm, sums, gaps)
    return _weigh(c, i, sums, boxes.nodes, start + 2 * d * LANES)


@inline
def add_gaps(norm: int, sums: Any, gaps: Any) -> Any:
    if norm == SQUARES:
        return multiply_add(gaps, gaps, sums)
    lengths = select(gaps > 0.0 - gaps, gaps, 0.0 - gaps)
    return sums + lengths if norm == SUM else select(lengths > sums, lengths, sums)


@inline
def _weigh(c: Clusters, i: int, squares: Any, cells: np.ndarray, start: int) -> Any:
    if c.rule == WARD:
        return squares / (load(cells, start) + c.give[i])
    if c.rule == AVERAGE:
        return squares + (load(cells, start + LANES) + c.spread[i])
    return squares


@inline
def push(stack: Stack, depth: int, bounds: Any, lanes: int, level: int, first: int) -> int:
    """Push the chosen entries with the nearest on top, and return the new depth."""
    if not lanes:
        return depth
    store(stack.lanes, 0, bounds)
    nearest, least = depth, math.inf
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        bound = stack.bounds[unsigned(depth)] = stack.lanes[unsigned(lane)]
        stack.places[unsigned(depth)] = (first + lane) * MOST_LEVELS + level
        nearest, least = depth if bound < least else nearest, min(bound, least)
        depth += 1
    a, top = unsigned(nearest), unsigned(depth - 1)
    stack.places[a], stack.places[top] = stack.places[top], stack.places[a]
    stack.bounds[a], stack.bounds[top] = stack.bounds[top], least
    return depth


@inline
def _seat(c: Clusters, boxes: Boxes, i: int) -> None:
    d, live = c.means.shape[1], c.parent[i] == i
    leaf, lane = divmod(unsigned(boxes.slots[i]), unsigned(LANES))
    for k in range(d):
        boxes.leaves[leaf, k, lane] = c.means[i, k] if live else math.inf
    boxes.leaves[leaf, d, lane], boxes.leaves[leaf, d + 1, lane] = c.give[i], c.spread[i]


@inline
def _enclose(boxes: Boxes, level: int, node: int) -> None:
    """Fit the entry above a node to what the node holds."""
    d, above, lane = boxes.leaves.shape[1] - 2, boxes.first[level + 1] + node // LANES, node % LANES
    cells = boxes.nodes[boxes.first[level] + node] if level else boxes.leaves[node]
    highs = d if level else 0
    held = load(cells, 0) < math.inf
    for k in range(d):
        boxes.nodes[above, k, lane] = smallest(load(cells, k * LANES))
        boxes.nodes[above, d + k, lane] = largest(held, load(cells, (highs + k) * LANES))
    boxes.nodes[above, 2 * d, lane] = max(0.0, largest(held, load(cells, (highs + d) * LANES)))
    spreads = select(held, load(cells, (highs + d + 1) * LANES), math.inf)
    boxes.nodes[above, 2 * d + 1, lane] = smallest(spreads)


@inline
def largest(mask: Any, values: Any) -> float:
    return -smallest(select(mask, 0.0 - values, math.inf))
