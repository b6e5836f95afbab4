"""The two engines that make one merge at a time, on `Boxes` or on a `Roster`."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from ..heap import Heap, change, heapify, pop
from ..jit import inline, kernel
from . import boxes, roster
from .boxes import Boxes, Stack
from .clusters import NOBODY, Clusters, signed, unite
from .shortlists import Shortlists, clear, radius

MERGES, _DEPTH, _SEED = range(3)
_NEVER = 2**31 - 1


class Walk(NamedTuple):
    state: np.ndarray
    lists: Shortlists
    stack: Stack
    pairs: np.ndarray
    costs: np.ndarray


class Chain(NamedTuple):
    ids: np.ndarray
    links: np.ndarray  # the cost to the previous one
    held: np.ndarray  # by cluster


class Queue(NamedTuple):
    heap: Heap
    born: np.ndarray  # by cluster: the number of merges that had been made when it was


def make_walk(lists: Shortlists, merges: int) -> Walk:
    pairs, costs = np.empty((merges, 2), np.int32), np.empty(merges)
    return Walk(np.zeros(3, np.int64), lists, boxes.make_stack(), pairs, costs)


def make_chain(n: int) -> Chain:
    return Chain(np.empty(n, np.int32), np.empty(n), np.zeros(n, np.bool_))


def make_queue(lists: Shortlists) -> Queue:
    n = len(lists.ids)
    places = np.arange(n, dtype=np.int32)
    heap = Heap(lists.keys[:, 0].copy(), places, places.copy(), np.array([n]))
    _heapify(heap)
    return Queue(heap, np.zeros(n, np.int32))


@kernel
def follow_chain(c: Clusters, space: Any, walk: Walk, chain: Chain, until: int, work: int) -> None:
    """The nearest-neighbour chain: at most three searches a merge, whatever the data."""
    state, lists = walk.state, walk.lists
    while state[MERGES] < until and work > 0:
        if state[_DEPTH] == 0:
            while c.parent[state[_SEED]] != state[_SEED]:
                state[_SEED] += 1
            _extend(walk, chain, state[_SEED], math.inf)
        top = state[_DEPTH] - 1
        i = signed(chain.ids[top])
        clear(lists, i, chain.links[top])
        work -= 1 + search_in(c, space, walk, i, (1, 0))
        j = lists.ids[i, 0]
        # Only rounding can make a cluster further down the chain seem the nearer.
        if j != NOBODY and not chain.held[j]:
            _extend(walk, chain, j, lists.keys[i, 0])
            continue
        j = chain.ids[top - 1]
        chain.held[i] = chain.held[j] = False
        state[_DEPTH] -= 2
        merge_in(c, space, walk, min(i, j), max(i, j), chain.links[top])


@kernel
def take_cheapest(c: Clusters, space: Any, walk: Walk, queue: Queue, until: int, work: int) -> None:
    """Always merge the cheapest pair of all, as centroid and median linkage must.

    A pair is the business of its younger cluster, whose search saw the older one as it still is.
    So a merge lowers nobody's bound, and a cluster that many are near to burdens none of them.
    """
    state, lists, (heap, born) = walk.state, walk.lists, queue
    while state[MERGES] < until and work > 0:
        i = signed(heap.columns[0])
        work -= 4
        if c.parent[i] != i:
            pop(heap)
            continue
        j, key = _first_unchanged(c, lists, born, i)
        if key > heap.keys[i]:
            change(heap, i, key)
            continue
        if j != NOBODY:
            merge_in(c, space, walk, i, signed(j), key)
            born[i] = state[MERGES]
        clear(lists, i, math.inf)
        work -= search_in(c, space, walk, i, (born[i] + 1, _NEVER))
        change(heap, i, lists.keys[i, 0])


@kernel
def _heapify(heap: Heap) -> None:
    heapify(heap)


@inline
def _first_unchanged(c: Clusters, lists: Shortlists, born: np.ndarray, i: int) -> tuple[int, float]:
    for place in range(lists.ids.shape[1]):
        j = lists.ids[i, place]
        if j != NOBODY and c.parent[j] == j and born[j] <= born[i]:
            return j, lists.keys[i, place]
    return NOBODY, radius(lists, i)


@inline
def _extend(walk: Walk, chain: Chain, i: int, link: float) -> None:
    depth = walk.state[_DEPTH]
    chain.ids[depth], chain.links[depth], chain.held[i] = i, link, True
    walk.state[_DEPTH] += 1


@inline
def merge_in(c: Clusters, space: Any, walk: Walk, a: int, b: int, cost: float) -> None:
    k = walk.state[MERGES]
    walk.pairs[k, 0], walk.pairs[k, 1], walk.costs[k] = a, b, cost
    walk.state[MERGES] += 1
    unite(c, a, b)
    for i in (a, b):
        reseat_in(c, space, i, k + 1)


def search_in(c: Clusters, space: Any, walk: Walk, i: int, skip: tuple[int, int]) -> int:
    raise NotImplementedError("only kernels call this")


def reseat_in(c: Clusters, space: Any, i: int, tag: int) -> None:
    raise NotImplementedError("only kernels call this")


@overload(search_in, strict=False, jit_options={"_nrt": False, "forceinline": True})
def _searcher_for(c: Any, space: Any, walk: Any, i: Any, skip: Any) -> Any:
    if space.instance_class is Boxes:
        return lambda c, space, walk, i, skip: boxes.search(
            c, space, walk.lists, i, skip, walk.stack
        )
    return lambda c, space, walk, i, skip: roster.search(c, space, walk.lists, i, skip)


@overload(reseat_in, strict=False, jit_options={"_nrt": False, "forceinline": True})
def _reseater_for(c: Any, space: Any, i: Any, tag: Any) -> Any:
    reseat_one = (boxes if space.instance_class is Boxes else roster).reseat_one
    return lambda c, space, i, tag: reseat_one(c, space, i, tag)
