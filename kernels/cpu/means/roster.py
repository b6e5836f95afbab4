"""Search for one query at a time at high d: a pass over the live sketches, shared by a crew."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import crew
from ..jit import helper, inline, kernel
from ..machine import lowest_bit
from ..vector import LANES, bits, load, multiply_add, total, zeros_like
from .clusters import Clusters, cost
from .shortlists import Shortlists, offer, radius
from .sketch import GIVE, NORM, SPREAD, Sketch, bound, draw, threshold

COUNT, PARTS, _QUERY, _TURN = range(4)


class Roster(NamedTuple):
    sketch: Sketch
    state: np.ndarray
    posts: np.ndarray
    ids: np.ndarray  # by slot; the first `state[COUNT]` are live
    bounds: np.ndarray  # by slot
    slots: np.ndarray  # by cluster
    tags: np.ndarray  # by cluster


def make_roster(sketch: Sketch, live: np.ndarray, tags: np.ndarray, threads: int) -> Roster:
    slots = np.empty(len(tags), np.int32)
    slots[live] = np.arange(len(live))
    state, bounds = np.array([len(live), 1, 0, 0]), np.zeros(len(live) + LANES, np.float32)
    return Roster(sketch, state, crew.make_posts(threads), live.copy(), bounds, slots, tags)


@helper
def reseat_one(c: Clusters, roster: Roster, i: int, tag: int) -> None:
    if c.parent[i] == i:
        draw(c, roster.sketch, i)
        roster.tags[i] = tag
    else:
        roster.state[COUNT] -= 1
        last = roster.ids[roster.slots[i]] = roster.ids[roster.state[COUNT]]
        roster.slots[last] = roster.slots[i]


@helper
def search(c: Clusters, roster: Roster, lists: Shortlists, i: int, skip: tuple[int, int]) -> int:
    """As `boxes.search`. The crew only finds bounds, so its size cannot change the result."""
    count, posts = roster.state[COUNT], roster.posts
    roster.state[_QUERY] = i
    roster.state[_TURN] += 1
    for part in range(1, roster.state[PARTS]):
        crew.offer(posts, part)
    for part in range(roster.state[PARTS]):
        if part == 0:
            _find_bounds(roster, part)
        elif crew.take(posts, part):
            _find_bounds(roster, part)
            crew.finish(posts, part)
        else:
            crew.await_finish(posts, part)
    limit = threshold(roster.sketch, radius(lists, i))
    for first in range(0, count, LANES):
        hits = bits(load(roster.bounds, first) < limit) & (1 << min(LANES, count - first)) - 1
        while hits:
            slot = first + lowest_bit(hits)
            hits &= hits - 1
            j = roster.ids[slot]
            if roster.bounds[slot] < limit and j != i and not skip[0] <= roster.tags[j] <= skip[1]:
                offer(lists, i, j, cost(c, i, j))
                limit = threshold(roster.sketch, radius(lists, i))
    return count // LANES


@kernel
def serve(roster: Roster, part: int) -> None:
    while crew.await_offer(roster.posts, part):
        _find_bounds(roster, part)
        crew.finish(roster.posts, part)


@helper
def _find_bounds(roster: Roster, part: int) -> None:
    sketch, (count, parts, i, turn) = roster.sketch, _unpack(roster.state)
    lo, hi = count * part // parts, count * (part + 1) // parts
    stride, terms = sketch.rows.shape[1], sketch.terms
    norm, give, spread = terms[i, NORM], terms[i, GIVE], terms[i, SPREAD]
    for step in range(lo, hi, 2):
        # Every other pass runs backwards, and so starts on what is still in cache.
        slot = max(lo, lo + hi - 2 - step) if turn % 2 else step
        other = min(slot + 1, hi - 1)
        j, k = roster.ids[slot], roster.ids[other]
        sums_j = sums_k = zeros_like(sketch.rows)
        for at in range(0, stride, LANES):
            x = load(sketch.rows, i * stride + at)
            sums_j = multiply_add(x, load(sketch.rows, j * stride + at), sums_j)
            sums_k = multiply_add(x, load(sketch.rows, k * stride + at), sums_k)
        roster.bounds[slot] = bound(sketch, j, np.float32(-2) * total(sums_j), norm, give, spread)
        roster.bounds[other] = bound(sketch, k, np.float32(-2) * total(sums_k), norm, give, spread)


@inline
def _unpack(state: np.ndarray) -> tuple[int, int, int, int]:
    return state[COUNT], state[PARTS], state[_QUERY], state[_TURN]
