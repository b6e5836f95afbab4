"""Collect every edge that may lie in a minimum spanning tree, whichever way ties fall.

Each round adds, for each tree, all outgoing edges within its `reach`. An edge that no round adds
lies in no such tree. For each of its ends is linked to the core of its own tree by strictly
lighter edges, round after round, and in the end both share one core.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..jit import by_class, inline, kernel
from ..machine import load_acquire, shifted, swap_if
from . import shortlists
from .clusters import unsigned
from .forest import Forest, reach
from .shortlists import Shortlists


class Net(NamedTuple):
    """Searches fill it as they would `Shortlists`, but it keeps all that lies within reach."""

    forest: Forest
    known: np.ndarray  # by point: its outgoing edges of lower cost are in `edges` already
    edges: np.ndarray
    caught: np.ndarray  # a count of edges; if it exceeds the room, some were dropped


Sink = Shortlists | Net


def make_net(forest: Forest, edges: np.ndarray) -> Net:
    return Net(forest, np.zeros(len(forest.labels)), edges, np.zeros(1, np.int64))


@kernel
def harvest(net: Net, lists: Shortlists, queries: np.ndarray) -> int:
    """Add the listed edges within reach. List and count the points whose lists fall short."""
    labels, count, left = net.forest.labels, net.caught[0], 0
    for i in range(unsigned(0), unsigned(len(labels))):
        limit = _limit(net, i)
        if net.forest.floors[i] >= limit or net.known[i] >= limit:
            continue
        if shortlists.radius(lists, i) < limit:
            queries[left] = i
            left += 1
            continue
        for place in range(lists.ids.shape[1]):
            j, key = lists.ids[i, place], lists.keys[i, place]
            if key >= limit:
                break
            if labels[unsigned(j)] != labels[i] and _is_new(net, i, j, key):
                _note(net, count, i, j)
                count += 1
        net.known[i] = limit
    net.caught[0] = count
    return left


@kernel
def mark_known(net: Net, queries: np.ndarray) -> None:
    for i in queries:
        net.known[i] = _limit(net, i)


@inline
def _limit(net: Net, i: int) -> float:
    return reach(net.forest, net.forest.labels[unsigned(i)])


@inline
def _is_new(net: Net, i: int, j: int, key: float) -> bool:
    return key >= max(net.known[unsigned(i)], net.known[unsigned(j)])


@inline
def _note(net: Net, place: int, i: int, j: int) -> None:
    if place < len(net.edges):
        net.edges[unsigned(place), 0], net.edges[unsigned(place), 1] = i, j


@inline
def _catch(net: Net, i: int, j: int, key: float) -> None:
    # A new edge within both ends' reach is met by both their searches.
    if key < _limit(net, i) and _is_new(net, i, j, key) and (i < j or key >= _limit(net, j)):
        count = shifted(net.caught, 0)
        place = load_acquire(count)
        while place <= len(net.edges) and not swap_if(count, place, place + 1):
            place = load_acquire(count)
        _note(net, place, i, j)


@inline
def _catch_at(net: Net, i: int, place: int, j: int, key: float) -> None:
    _catch(net, i, j, key)


@inline
def _list_at(lists: Shortlists, i: int, place: int, j: int, key: float) -> None:
    lists.ids[unsigned(i), unsigned(place)], lists.keys[unsigned(i), unsigned(place)] = j, key


#: The cost below which a search for i must offer everything.
radius = by_class({Shortlists: shortlists.radius, Net: _limit})
offer = by_class({Shortlists: shortlists.offer, Net: _catch})
#: Like `offer`, where the place in a list is known.
put = by_class({Shortlists: _list_at, Net: _catch_at})
