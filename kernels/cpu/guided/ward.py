"""SciPy's chain, guided by the clusters' means instead of a matrix.

The means nearly always single out the nearest cluster. Only those within rounding of the best
are compared by SciPy's own values, which `unwind` recomputes. docs/large.md derives the bound.

Clusters have an index, as in SciPy, and a seat among the means. Equal rows merge one by one in
the order of their indices, so only the first three of them need seats at any time.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..chain import Chain, push, tidy
from ..jit import helper, inline, kernel
from ..means.clusters import NOBODY, Clusters, cost, signed
from ..means.shortlists import Shortlists, clear, radius
from ..means.walks import MERGES, Walk, merge_in, reseat_in, search_in
from ..source import DEAD
from .unwind import Solver, between

#: The height of a node, or the value of a tie, that is left for all threads to compute.
PENDING = -1.0
#: The most pairs of points for which the chain computes a value itself.
_SMALL = 1 << 12
_ROUNDING = 2.0**-53
_UNDERFLOW = 1e-140

STATE = np.dtype(
    [
        (name, np.int64)
        for name in (
            "merges",
            "lowest",  # the first live index
            "depth",  # of the deepest cluster so far
            "asker",  # the node whose ties are listed
            "ties",  # how many are listed; nonzero only while some await their values
            "spent",  # on ties, in pairs of points or the time that they take
        )
    ],
    align=True,
)
# The fixed cost of one tie, and of meeting one cluster, in pairs.
_TIE_PAIRS, _SCAN_PAIRS = 64, 2


class Guided(NamedTuple):
    state: np.ndarray
    chain: Chain
    solver: Solver
    wide: Shortlists  # for when the walk's own list is all ties
    node: np.ndarray  # by index; DEAD once merged into a higher one
    seat: np.ndarray  # by index
    sitter: np.ndarray  # by seat: the index
    twin: np.ndarray  # by node: the first row equal to all of its rows, or NOBODY
    queued: np.ndarray  # by first row: the next equal row that has no seat, or NOBODY
    behind: np.ndarray  # by row: the equal row that queues after it
    depth: np.ndarray  # by node
    ties: np.ndarray  # indices
    values: np.ndarray
    pairs: np.ndarray


@kernel
def follow(c: Clusters, space: Any, walk: Walk, g: Guided, until: int, work: int) -> None:
    """Stops early when ties are `PENDING`, and goes on once they are filled in."""
    s, links = g.state[0], g.chain.links
    while walk.state[MERGES] < until and work > 0:
        while g.node[s.lowest] == DEAD:
            s.lowest += 1
        length = tidy(g.chain, g.node, s.lowest)
        x, previous = links[length - 1], links[length - 2] if length > 1 else NOBODY
        if not s.ties:
            spent = s.spent
            work -= _list_ties(c, space, walk, g, x, previous)
            if s.ties > 1 and not _value_ties(g, x):
                return
            work -= (s.spent - spent) // 16
        y = _winner(g, previous)
        if y == previous:
            g.chain.length[0] -= 2
            work -= _merge_pair(c, space, walk, g, min(x, y), max(x, y)) // 16
        else:
            push(g.chain, y)


@inline
def _list_ties(c: Clusters, space: Any, walk: Walk, g: Guided, x: int, previous: int) -> int:
    """List every cluster that SciPy might find nearest to x, and return the nodes visited."""
    s, i, visits = g.state[0], signed(g.seat[x]), 1
    limit = math.inf if previous == NOBODY else _band(c, s, i, cost(c, i, g.seat[previous]))
    for lists in (walk.lists, g.wide):
        clear(lists, i, limit)
        visits += search_in(c, space, Walk(walk.state, lists, *walk[2:]), i, (1, 0))
        limit = min(limit, _band(c, s, i, lists.keys[i, 0]))
        if radius(lists, i) >= limit:
            while lists.keys[i, s.ties] < limit:
                g.ties[s.ties] = g.sitter[lists.ids[i, s.ties]]
                s.ties += 1
            return visits
    for j in range(len(c.parent)):
        if c.parent[j] == j and j != i and cost(c, i, j) < limit:
            g.ties[s.ties] = g.sitter[j]
            s.ties += 1
    s.spent += len(c.parent) * (_SCAN_PAIRS + c.means.shape[1] // 8)
    return visits


@helper
def _band(c: Clusters, s: Any, i: int, least: float) -> float:
    """A cost from which on SciPy's value is surely above that of a cluster that costs `least`."""
    d, size, squares = c.means.shape[1], c.sizes[i], 0.0
    for k in range(d):
        squares += c.means[i, k] * c.means[i, k]
    relative = 64 * _ROUNDING * (2 * s.depth + d + 8) * (1 + 4 * size)
    absolute = 8 * _ROUNDING * (s.depth + 2) * math.sqrt(2 * size * squares) + _UNDERFLOW
    return ((math.sqrt(least) + absolute) * (1 + relative)) ** 2


@inline
def _value_ties(g: Guided, x: int) -> bool:
    s, known = g.state[0], True
    s.asker = g.node[x]
    for k in range(s.ties):
        g.values[k], pairs = _value(g.solver, g.twin, s.asker, g.node[g.ties[k]])
        s.spent += pairs + _TIE_PAIRS
        known &= g.values[k] != PENDING
    return known


@helper
def _value(solver: Solver, twin: np.ndarray, p: int, q: int) -> tuple[float, int]:
    """SciPy's distance, if it is cheap to get, and the pairs that it took."""
    if twin[p] == twin[q] != NOBODY:
        return 0.0, 0
    a, b = solver.nodes[p], solver.nodes[q]
    if a.size * b.size > _SMALL or a.height == PENDING or b.height == PENDING:
        return PENDING, 0
    # Columns are what fills the vector lanes.
    small, large = (p, q) if a.size < b.size else (q, p)
    return between(solver, small, large), int(a.size * b.size)


@inline
def _winner(g: Guided, previous: int) -> int:
    """The nearest of the ties: the previous link if it is among those, else the lowest index."""
    best, count, g.state[0].ties = 0, g.state[0].ties, 0
    for k in range(1, count):
        preferred = g.ties[best] != previous and (g.ties[k] == previous or g.ties[k] < g.ties[best])
        if g.values[k] < g.values[best] or (g.values[k] == g.values[best] and preferred):
            best = k
    return g.ties[best]


@inline
def _merge_pair(c: Clusters, space: Any, walk: Walk, g: Guided, x: int, y: int) -> int:
    s, nodes, p, q = g.state[0], g.solver.nodes, g.node[x], g.node[y]
    new = len(g.node) + s.merges
    nodes[new].left, nodes[new].right, nodes[new].size = p, q, nodes[p].size + nodes[q].size
    nodes[new].height, pairs = _value(g.solver, g.twin, p, q)
    g.pairs[s.merges, 0], g.pairs[s.merges, 1] = x, y
    twin = g.twin[new] = g.twin[p] if g.twin[p] == g.twin[q] else NOBODY
    g.depth[new] = 1 + max(g.depth[p], g.depth[q])
    s.merges, s.depth = s.merges + 1, max(s.depth, g.depth[new])
    g.node[x], g.node[y] = DEAD, new

    kept, freed = signed(g.seat[x]), signed(g.seat[y])
    if c.sizes[kept] < c.sizes[freed]:  # the union lies near its heavier part
        kept, freed = freed, kept
    g.seat[y], g.sitter[kept] = kept, y
    if twin == NOBODY or g.queued[twin] == NOBODY:
        merge_in(c, space, walk, kept, freed, 0.0)
        return pairs
    # The freed seat has the right mean and size for the next equal row.
    row = g.sitter[freed] = g.queued[twin]
    g.seat[row], g.queued[twin] = freed, g.behind[row]
    c.sizes[kept], c.give[kept] = nodes[new].size, 0.5 / nodes[new].size
    reseat_in(c, space, kept, 0)
    return pairs
