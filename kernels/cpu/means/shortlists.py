"""Each cluster's few nearest neighbours, which usually outlast several merges.

A list is sorted by key, and a key is at most the cost to that neighbour. The last key is the
list's radius: no cluster outside the list costs less. Unused places hold `NOBODY` and the radius.

Under Ward's and the average rule, the union of two mutually nearest clusters is no nearer to a
third than the nearer of its parts was. So keys and radii stay true, whatever merges.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..jit import helper, inline, kernel
from ..union import find
from .clusters import NOBODY, WARD, Clusters, cost, unsigned


class Shortlists(NamedTuple):
    ids: np.ndarray
    keys: np.ndarray


def make_lists(count: int, length: int) -> Shortlists:
    """Lists that promise nothing yet."""
    return Shortlists(np.full((count, length), NOBODY, np.int32), np.zeros((count, length)))


@inline
def radius(lists: Shortlists, i: int) -> float:
    return lists.keys[unsigned(i), unsigned(lists.keys.shape[1] - 1)]


@inline
def clear(lists: Shortlists, i: int, limit: float) -> None:
    """Empty a list, ready to be offered every cluster that costs less than `limit`."""
    for place in range(lists.ids.shape[1]):
        lists.ids[i, place], lists.keys[i, place] = NOBODY, limit


@inline
def offer(lists: Shortlists, i: int, j: int, key: float) -> None:
    row, place, one = unsigned(i), unsigned(lists.ids.shape[1] - 1), unsigned(1)
    if key < lists.keys[row, place]:
        while place and key < lists.keys[row, place - one]:
            lists.ids[row, place] = lists.ids[row, place - one]
            lists.keys[row, place] = lists.keys[row, place - one]
            place -= one
        lists.ids[row, place], lists.keys[row, place] = j, key


@kernel
def clear_all(lists: Shortlists, queries: np.ndarray, limits: np.ndarray) -> None:
    for k in range(len(queries)):
        clear(lists, queries[k], limits[k])


@kernel
def sharpen(c: Clusters, lists: Shortlists, queries: np.ndarray, spare: Shortlists) -> None:
    """Make every key exact. `spare` is one list of scratch."""
    for i in queries:
        for place in range(_take(c, lists, i, spare, 0)):
            j = spare.ids[0, place]
            offer(lists, i, j, cost(c, i, j))


@kernel
def recall(
    c: Clusters, lists: Shortlists, queries: np.ndarray, spare: Shortlists, found: Shortlists
) -> None:
    """Set list k of `found` to the nearest of query k, or to `NOBODY` and a lower bound."""
    for k, i in enumerate(queries):
        nearest, least = NOBODY, math.inf
        limit = radius(lists, i)
        for place in range(_take(c, lists, i, spare, 0)):
            j, key = spare.ids[0, place], spare.keys[0, place]
            if key < least:
                key = cost(c, i, j)
                if key < least:
                    nearest, least = j, key
            offer(lists, i, j, key)
        found.ids[k, 0], found.keys[k, 0] = nearest if least <= limit else NOBODY, min(least, limit)


@kernel
def combine(
    c: Clusters, lists: Shortlists, pairs: np.ndarray, spare: Shortlists, least_size: float
) -> None:
    """Give each pair's first cluster the list of their union, before they unite."""
    ids, keys = spare
    for k in range(len(pairs)):
        a, b = pairs[k, 0], pairs[k, 1]
        between, radius_a, radius_b = cost(c, a, b), radius(lists, a), radius(lists, b)
        count_a, count_b = _take(c, lists, a, spare, 0), _take(c, lists, b, spare, 1)
        clear(lists, a, _after(c, a, b, between, radius_a, radius_b, least_size))
        for side, count in enumerate((count_a, count_b)):
            for place in range(count):
                j, other = ids[side, place], 1 - side
                twin = _place_of(ids, other, count_a + count_b - count, j)
                if j in (a, b) or (side and twin >= 0):
                    continue
                if side:
                    to_a, to_b = radius_a, keys[1, place]
                else:
                    to_a, to_b = keys[0, place], radius_b if twin < 0 else keys[1, twin]
                offer(lists, a, j, _after(c, a, b, between, to_a, to_b, c.sizes[j]))


@inline
def _after(
    c: Clusters, a: int, b: int, between: float, to_a: float, to_b: float, size: float
) -> float:
    """The Lance-Williams update, which grows with both costs and with the third one's size."""
    third = size if c.rule == WARD else 0.0
    whole = c.sizes[a] + c.sizes[b] + third
    excess_a, excess_b = max(to_a - between, 0.0), max(to_b - between, 0.0)
    share_a, share_b = (c.sizes[a] + third) / whole, (c.sizes[b] + third) / whole
    return between + share_a * excess_a + share_b * excess_b


@helper
def _take(c: Clusters, lists: Shortlists, i: int, spare: Shortlists, row: int) -> int:
    """Move a list's entries to `spare`, naming each live cluster once, and count them."""
    count = 0
    for place in range(lists.ids.shape[1]):
        if lists.ids[i, place] == NOBODY:
            break
        j = find(c.parent, lists.ids[i, place])
        if j != i and _place_of(spare.ids, row, count, j) < 0:
            spare.ids[row, count], spare.keys[row, count] = j, lists.keys[i, place]
            count += 1
    clear(lists, i, radius(lists, i))
    return count


@inline
def _place_of(ids: np.ndarray, row: int, count: int, j: int) -> int:
    for place in range(count):
        if ids[row, place] == j:
            return place
    return -1
