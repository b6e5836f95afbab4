"""SciPy's chain, guided by the clusters' means instead of a matrix.

The means nearly always single out the nearest cluster. Only those within rounding of the best
are compared by SciPy's own values, which `recall` gives. docs/large.md derives the bound.

Clusters have an index, as in SciPy, and a seat among the means. Equal rows merge one by one in
the order of their indices, so only the first three of them need seats at any time.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from ..chain import Chain, make_chain, push, tidy
from ..jit import inline, kernel
from ..machine import lowest_bit
from ..means import boxes
from ..means.clusters import NOBODY, Clusters, cost, signed, unite
from ..means.shortlists import Shortlists, clear, radius
from ..source import DEAD
from .recall import between
from .scan import (
    LOOK_PAIRS,
    RUN,
    Scan,
    guess_nearest,
    next_near,
    norm_of,
    place,
    remove,
    scan_pairs,
    weigh,
    window,
)
from .solver import PENDING, add_node, node_at

_ROUNDING = 2.0**-53
_UNDERFLOW = 1e-140
_SHORT_LIST, _WIDE_LIST = 2, 48
_INLINED = {"_nrt": False, "forceinline": True}

STATE = np.dtype(
    [
        ("merges", "i8"),
        ("seats", "i8"),  # that are taken
        ("lowest", "i8"),  # the first live index
        ("depth", "i8"),  # of the deepest cluster so far
        ("ties", "i8"),  # how many are listed; nonzero only while some await their values
        ("valued", "i8"),
    ],
    align=True,
)


class Guided(NamedTuple):
    state: np.ndarray
    solver: np.ndarray
    chain: Chain
    node: np.ndarray  # by index; DEAD once merged into a higher one
    seat: np.ndarray  # by index
    sitter: np.ndarray  # by seat: the index
    queued: np.ndarray  # by first row: the next equal row that has no seat, or NOBODY
    behind: np.ndarray  # by row: its next equal
    ties: np.ndarray  # indices
    values: np.ndarray
    pairs: np.ndarray


class InTree(NamedTuple):
    """The other space besides a `Scan`."""

    boxes: boxes.Boxes
    stack: boxes.Stack
    short: Shortlists
    wide: Shortlists  # for when the short list is all ties


def make_state(
    solver: np.ndarray,
    sitter: np.ndarray,
    queued: np.ndarray,
    behind: np.ndarray,
    pairs: np.ndarray,
) -> Guided:
    n, state = len(behind), np.zeros(1, STATE)
    state["seats"], seat = len(sitter), np.empty(n, np.intp)
    seat[sitter] = np.arange(len(sitter))
    lists = np.empty(n, np.intp), np.empty(n), pairs
    return Guided(state, solver, make_chain(n), np.arange(n), seat, sitter, queued, behind, *lists)


def in_tree(tree: boxes.Boxes, seats: int) -> InTree:
    return InTree(
        tree, boxes.make_stack(), _one_list(seats, _SHORT_LIST), _one_list(seats, _WIDE_LIST)
    )


def _one_list(seats: int, length: int) -> Shortlists:
    """Only one search runs at a time, so every seat's list can be the same memory."""
    cells = np.empty(length, np.int32), np.empty(length)
    return Shortlists(*(np.ndarray((seats, length), x.dtype, x, 0, (0, x.itemsize)) for x in cells))


@kernel
def advance(c: Clusters, space: Any, g: Guided, work: float, seats: int) -> None:
    """Stops when only `seats` are left, or when the solver has tasks, which must then be done."""
    s, solver, links = g.state[0], g.solver[0], g.chain.links
    work += solver.spent
    while s.merges < len(g.pairs) and s.seats > seats and solver.spent < work:
        while g.node[s.lowest] == DEAD:
            s.lowest += 1
        length = tidy(g.chain, g.node, s.lowest)
        x, previous = links[length - 1], links[length - 2] if length > 1 else NOBODY
        if not s.ties:
            i, s.valued = signed(g.seat[x]), 0
            limit = math.inf if previous == NOBODY else _band(c, s, i, cost(c, i, g.seat[previous]))
            work -= _list_ties(c, space, g, i, limit)
            g.values[0] = PENDING
        while s.ties > 1 and s.valued < s.ties:
            g.values[s.valued] = between(solver, g.node[x], g.node[g.ties[s.valued]])
            if solver.value == PENDING:
                return
            s.valued += 1
        best = _winner(g, previous)
        if g.ties[best] == previous:
            g.chain.length[0] -= 2
            _merge_pair(c, space, g, min(x, previous), max(x, previous), g.values[best])
        else:
            push(g.chain, g.ties[best])


def _list_ties(c: Clusters, space: Any, g: Guided, i: int, limit: float) -> float:
    """List every cluster that SciPy might find nearest to seat i. Returns the work, in pairs."""
    raise NotImplementedError("only kernels call this")


def _reseat(c: Clusters, space: Any, i: int) -> None:
    raise NotImplementedError("only kernels call this")


@overload(_list_ties, strict=False, jit_options=_INLINED)
def _lister_for(c: Any, space: Any, g: Any, i: Any, limit: Any) -> Any:
    return _list_by_scan if space.instance_class is Scan else _list_by_tree


@overload(_reseat, strict=False, jit_options=_INLINED)
def _reseater_for(c: Any, space: Any, i: Any) -> Any:
    if space.instance_class is Scan:
        return _reseat_in_scan
    return lambda c, space, i: boxes.reseat_one(c, space.boxes, i, 0)


def _reseat_in_scan(c: Any, space: Any, i: Any) -> Any:
    if c.parent[i] == i:
        place(space, c.means, i)
        weigh(space, i, c.give[i])
    else:
        remove(space, i)


def _list_by_scan(c: Any, space: Any, g: Any, i: Any, limit: Any) -> Any:
    s, norm, zoom = g.state[0], norm_of(c.means, i), space.state[0].zoom
    first, end, count = 0, space.state[0].columns, 0
    hint = guess_nearest(space, i) if limit == math.inf else NOBODY
    if hint != NOBODY:
        limit = _band(c, s, i, cost(c, i, hint))
    while first < end:
        shift = limit * c.give[i]
        test = window(space, norm, limit * zoom * zoom, shift, math.sqrt(shift))
        lo, hits = next_near(space, i, first, end, test)
        while hits:
            j, hits = signed(space.ids[lo + lowest_bit(hits)]), hits & hits - 1
            key = cost(c, i, j)
            g.solver[0].spent += LOOK_PAIRS
            if j != i and key < limit:
                g.ties[count], g.values[count], count = g.sitter[j], key, count + 1
                limit = min(limit, _band(c, s, i, key))
        first = lo + RUN
    for k in range(count):
        g.ties[s.ties] = g.ties[k]
        s.ties += g.values[k] < limit
    return scan_pairs(space)


def _list_by_tree(c: Any, space: Any, g: Any, i: Any, limit: Any) -> Any:
    s, visits, per_visit = g.state[0], 1, 16 + 2 * c.means.shape[1]
    for lists in (space.short, space.wide):
        clear(lists, i, limit)
        visits += boxes.search(c, space.boxes, lists, i, (1, 0), space.stack)
        limit = min(limit, _band(c, s, i, lists.keys[i, 0]))
        if radius(lists, i) >= limit:
            while lists.keys[i, s.ties] < limit:
                g.ties[s.ties] = g.sitter[lists.ids[i, s.ties]]
                s.ties += 1
            return visits * per_visit
    for j in range(len(c.parent)):
        if c.parent[j] == j and j != i and cost(c, i, j) < limit:
            g.ties[s.ties] = g.sitter[j]
            s.ties += 1
    g.solver[0].spent += len(c.parent) * (2 + c.means.shape[1] // 8)
    return visits * per_visit


@inline
def _band(c: Clusters, s: Any, i: int, least: float) -> float:
    """A cost from which on SciPy's value is surely above that of a cluster that costs `least`."""
    d, size = c.means.shape[1], c.sizes[i]
    relative = 64 * _ROUNDING * (2 * s.depth + d + 8) * (1 + 4 * size)
    absolute = (
        8 * _ROUNDING * (s.depth + 2) * math.sqrt(2 * size) * norm_of(c.means, i) + _UNDERFLOW
    )
    return ((math.sqrt(least) + absolute) * (1 + relative)) ** 2


@inline
def _winner(g: Guided, previous: int) -> int:
    """The nearest of the ties: the previous link if it is among those, else the lowest index."""
    best, count, g.state[0].ties = 0, g.state[0].ties, 0
    for k in range(1, count):
        preferred = g.ties[best] != previous and (g.ties[k] == previous or g.ties[k] < g.ties[best])
        if g.values[k] < g.values[best] or (g.values[k] == g.values[best] and preferred):
            best = k
    return best


@inline
def _merge_pair(c: Clusters, space: Any, g: Guided, x: int, y: int, height: float) -> None:
    s, new = g.state[0], len(g.node) + g.state[0].merges
    add_node(g.solver[0], new, g.node[x], g.node[y], height)
    node = node_at(g.solver[0], new)
    g.pairs[s.merges, 0], g.pairs[s.merges, 1] = x, y
    s.merges, s.depth = s.merges + 1, max(s.depth, node.depth)
    g.node[x], g.node[y] = DEAD, new

    kept, freed = signed(g.seat[x]), signed(g.seat[y])
    if c.sizes[kept] < c.sizes[freed]:  # the union lies near its heavier part
        kept, freed = freed, kept
    g.seat[y], g.sitter[kept] = kept, y
    if node.twin == NOBODY or g.queued[node.twin] == NOBODY:
        unite(c, kept, freed)
        s.seats -= 1
    else:  # the freed seat has the right mean and size for the next equal row
        row = g.sitter[freed] = g.queued[node.twin]
        g.seat[row], g.queued[node.twin] = freed, g.behind[row]
        c.sizes[kept], c.give[kept] = node.size, 0.5 / node.size
    for i in (kept, freed):
        _reseat(c, space, i)
