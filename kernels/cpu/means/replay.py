"""Prim's algorithm in SciPy's order, on a graph that holds every minimum spanning tree.

The edge that Prim takes lies in such a tree, and so does each that ties with it. So no other edge
has a say in the order. A vertex stands for all equal rows, and offers them one after another.

A word holds the rank of a length above a row, so that words compare as SciPy's candidates do.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..jit import inline, kernel
from ..machine import prefetch, shifted
from .clusters import unsigned

SHIFT, LOW = 32, 2**32 - 1
_FAR, _NEVER = (2**31 - 2) << SHIFT, 2**63 - 1
_VERTEX, _NEXT_COPY = range(2)
DONE, _HELD, _QUEUED = range(3)


class Replay(NamedTuple):
    firsts: np.ndarray  # by vertex: its first row
    starts: np.ndarray  # by vertex: its first link
    links: np.ndarray  # a rank above a vertex
    offers: np.ndarray  # by vertex: the least word so far for its next row, or 0 if none is left
    rows: np.ndarray  # by row: its vertex, and the next equal row or 0
    heap: np.ndarray  # of words, outdated ones included
    order: np.ndarray  # the words, as they joined
    state: np.ndarray


def make_replay(
    firsts: np.ndarray, repeats: np.ndarray, edges: np.ndarray, ranks: np.ndarray
) -> Replay:
    """`repeats` pairs first rows with their copies, which ascend. Their vertices have loops."""
    n, m = len(firsts) + len(repeats), len(edges)
    # Each link and each copy makes at most one offer.
    heap = np.empty(2 * m + len(repeats) + 2, np.int64)
    starts, links = np.zeros(len(firsts) + 2, np.uint32), np.empty(2 * m, np.int64)
    offers, rows = np.empty(len(firsts), np.int64), np.empty((n, 2), np.int32)
    state = np.array([0, _FAR, 0])
    replay = Replay(firsts, starts, links, offers, rows, heap, np.empty(n, np.int64), state)
    _connect(replay, repeats, edges, ranks)
    return replay


@kernel
def rank(lengths: np.ndarray, order: np.ndarray, ranks: np.ndarray) -> bool:
    """Give each edge the first place of its length among the sorted ones. Says if any tie."""
    first, tied = 0, False
    for place in range(len(order)):
        same = lengths[place] == lengths[unsigned(first)]
        first, tied = first if same else place, tied | (same & (place > 0))
        ranks[unsigned(order[place])] = first
    return tied


@kernel
def _connect(r: Replay, repeats: np.ndarray, edges: np.ndarray, ranks: np.ndarray) -> None:
    for vertex, row in enumerate(r.firsts):
        r.offers[vertex], r.rows[row, _VERTEX], r.rows[row, _NEXT_COPY] = _FAR | row, vertex, 0
    for k in range(len(repeats) - 1, -1, -1):
        first, copy = repeats[k, 0], repeats[k, 1]
        r.rows[copy, _VERTEX] = r.rows[first, _VERTEX]
        r.rows[copy, _NEXT_COPY], r.rows[first, _NEXT_COPY] = r.rows[first, _NEXT_COPY], copy
    for e in range(len(edges)):
        r.starts[unsigned(edges[e, 0] + 2)] += 1
        r.starts[unsigned(edges[e, 1] + 2)] += 1
    for vertex in range(2, len(r.starts)):
        r.starts[vertex] += r.starts[vertex - 1]
    for e in range(len(edges)):
        for side in range(2):
            cursor = unsigned(edges[e, side] + 1)
            r.links[r.starts[cursor]] = np.int64(ranks[e]) << SHIFT | edges[e, 1 - side]
            r.starts[cursor] += 1


@kernel
def advance(r: Replay, until: int) -> None:
    """Let rows join until `until` have. One word is held outside the heap, as it often is next."""
    done, held, queued = r.state[DONE], r.state[_HELD], r.state[_QUEUED]
    while done < until:
        if held == _NEVER:
            word, queued = r.heap[1], queued - 1
            _sink(r.heap, queued, r.heap[unsigned(queued + 1)])
        elif queued and r.heap[1] < held:
            word = r.heap[1]
            _sink(r.heap, queued, held)
        else:
            word = held
        held, row = _NEVER, word & LOW
        vertex, copy = unsigned(r.rows[unsigned(row), _VERTEX]), r.rows[unsigned(row), _NEXT_COPY]
        if r.offers[vertex] != word:
            continue
        r.order[unsigned(done)], r.offers[vertex] = word, word - row + copy if copy else 0
        done += 1
        if copy:
            held = r.offers[vertex]
        if row != r.firsts[vertex]:
            continue
        for place in range(r.starts[vertex], r.starts[vertex + unsigned(1)]):
            link = r.links[unsigned(place)]
            other = unsigned(link & LOW)
            offer = link & ~LOW | r.offers[other] & LOW
            if offer < r.offers[other]:
                prefetch(shifted(r.rows, 2 * (offer & LOW)))
                r.offers[other] = offer
                if held != _NEVER:
                    queued += 1
                    _lift(r.heap, queued, max(held, offer))
                held = min(held, offer)
    r.state[DONE], r.state[_HELD], r.state[_QUEUED] = done, held, queued


@inline
def _lift(heap: np.ndarray, place: int, word: int) -> None:
    """Fill a hole from above. The heap starts at place 1."""
    while place > 1 and word < heap[unsigned(place >> 1)]:
        heap[unsigned(place)] = heap[unsigned(place >> 1)]
        place >>= 1
    heap[unsigned(place)] = word


@inline
def _sink(heap: np.ndarray, count: int, word: int) -> None:
    """Put a word in the place of the least."""
    place = 1
    while 2 * place <= count:
        child = 2 * place + (heap[unsigned(min(2 * place + 1, count))] < heap[unsigned(2 * place)])
        if word <= heap[unsigned(child)]:
            break
        heap[unsigned(place)], place = heap[unsigned(child)], child
    heap[unsigned(place)] = word
