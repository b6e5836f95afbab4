"""SciPy's generic algorithm, guided by the clusters' means instead of a matrix.

A bound is a pair of nodes and an interval that surely holds SciPy's distance between them. Where
two intervals overlap, the comparison fails and marks one of them. That one shrinks to SciPy's
value, and the step is tried again.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..heap import BOUND, Heap, doubted, heapify, pop, precedes, resift
from ..jit import inline, kernel
from ..machine import lowest_bit
from ..means.clusters import MEDIAN, NOBODY, Clusters, signed, squared_gap, unite
from ..union import find
from .margins import Margins, interval, margins, rival
from .recall import between
from .scan import (
    LOOK_PAIRS,
    RUN,
    Scan,
    guess_nearest,
    next_near,
    place,
    remove,
    scan_pairs,
    weigh,
    window,
)
from .solver import PENDING, add_node, node_at

_AT_TOP, _LOWERING, _SEARCHING, _CHOOSING = range(4)

STATE = np.dtype(
    [
        *[(name, "i8") for name in ("merges", "phase", "depth")],
        ("moving", "i8"),  # the column that the heap has yet to put in its place
        *[(name, "i8") for name in ("asker", "cursor", "ties")],  # of the phase at hand
        *[(name, "f8") for name in ("spread", "height")],  # the largest so far; the latest
    ],
    align=True,
)


class Guided(NamedTuple):
    state: np.ndarray
    solver: np.ndarray
    heap: Heap  # its keys are bounds; the last column has none, and lends its place to a trial
    node: np.ndarray  # by column
    neighbour: np.ndarray  # may be dead: the clusters' parents lead on to the one that took it in
    ties: np.ndarray
    pairs: np.ndarray


def make_state(solver: np.ndarray, next_twin: np.ndarray, pairs: np.ndarray) -> Guided:
    """`next_twin` is each row's next equal, or `NOBODY`."""
    n = len(next_twin)
    state, bounds = np.zeros(1, STATE), np.zeros(n + 1, BOUND)
    state["moving"] = bounds["p"][n] = NOBODY
    heap = Heap(bounds, np.arange(n), np.arange(n), np.array([n - 1]))
    return Guided(state, solver, heap, np.arange(n), next_twin, np.empty(n, np.int32), pairs)


@kernel
def first_bounds(c: Clusters, scan: Scan, g: Guided, top: int, bottom: int) -> None:
    """Find the neighbours of a range of points. Threads need their own `solver` and `ties`."""
    for x in range(top, bottom):
        bound = g.heap.keys[x]
        if g.neighbour[x] == NOBODY:
            bound.low = math.inf
            for k in range(_list_ties(c, scan, g, x, max(guess_nearest(scan, x), x + 1))):
                value = between(g.solver[0], x, g.ties[k])
                if value < bound.low:
                    bound.low, g.neighbour[x] = value, g.ties[k]
        bound.high, bound.p, bound.q = bound.low, x, g.neighbour[x]


@kernel
def build_heap(scan: Scan, heap: Heap) -> None:
    for x in range(heap.length[0]):
        _note_reach(scan, heap.keys, x)
    heapify(heap)


@kernel
def advance(c: Clusters, scan: Scan, g: Guided, work: float) -> None:
    """Stops early when the solver has tasks, and goes on once they are done."""
    s, solver, bounds = g.state[0], g.solver[0], g.heap.keys
    note = bounds[len(g.node)]
    work += solver.spent
    while s.merges < len(g.pairs) and solver.spent < work:
        if note.p != NOBODY:
            bound = bounds[note.p]
            if between(solver, bound.p, bound.q) == PENDING:
                return
            bound.low, bound.high, note.p = solver.value, solver.value, NOBODY
        elif s.moving != NOBODY:
            resift(g.heap, s.moving)
            s.moving = s.moving if doubted(bounds) else NOBODY
        elif s.phase == _AT_TOP:
            _try_top(c, scan, g)
        elif s.phase == _LOWERING:
            _lower_next(c, scan, g)
        elif s.phase == _SEARCHING:
            work -= 2 * scan_pairs(scan)
            _search(c, scan, g)
        else:
            _choose_next(c, scan, g)


@inline
def _try_top(c: Clusters, scan: Scan, g: Guided) -> None:
    """Merge the top cluster with its neighbour if its bound is their distance, or search anew."""
    s, bounds, x = g.state[0], g.heap.keys, g.heap.columns[0]
    y, s.asker = find(c.parent, g.neighbour[x]), x
    if bounds[x].p != g.node[x] or bounds[x].q != g.node[y]:
        if precedes(bounds, x, _trial(c, g, x, y, margins(c, s, x))):
            s.phase = _SEARCHING
        if s.phase == _SEARCHING or doubted(bounds):
            return
    s.moving = g.heap.columns[g.heap.length[0] - 1]
    pop(g.heap)
    s.moving = s.moving if doubted(bounds) else NOBODY
    _merge(c, scan, g, x, y)


@inline
def _merge(c: Clusters, scan: Scan, g: Guided, x: int, y: int) -> None:
    s, bound, new = g.state[0], g.heap.keys[x], len(g.node) + g.state[0].merges
    height = bound.low if bound.low == bound.high else PENDING
    add_node(g.solver[0], new, g.node[x], g.node[y], height)
    node = node_at(g.solver[0], new)
    g.pairs[s.merges, 0], g.pairs[s.merges, 1] = x, y
    s.merges, s.height, s.asker, s.cursor = s.merges + 1, bound.high, y, 0
    share = 0.5 if c.rule == MEDIAN else c.sizes[x] / (c.sizes[x] + c.sizes[y])
    apart = share * (1 - share) * squared_gap(c.means, x, y)
    c.spread[y] = share * c.spread[x] + (1 - share) * c.spread[y] + apart
    unite(c, y, x)
    place(scan, c.means, y)
    remove(scan, x)
    # The median of equal points is one of them to the last bit, so no distance changes.
    if c.rule == MEDIAN and node.twin != NOBODY:
        s.phase = _SEARCHING
        return
    g.node[y], s.phase = new, _LOWERING
    s.depth, s.spread = max(s.depth, node.depth), max(s.spread, c.spread[y])


@inline
def _lower_next(c: Clusters, scan: Scan, g: Guided) -> None:
    """Lower the next bound that the new cluster comes within."""
    s, bounds = g.state[0], g.heap.keys
    y, end = s.asker, signed(scan.columns[s.asker])
    m = margins(c, s, y)
    test = window(scan, m.norm, 1 + 2 * m.relative, 2 * m.absolute, s.height)
    while s.cursor < end:
        lo, hits = next_near(scan, y, s.cursor, end, test)
        while hits and lo + lowest_bit(hits) < end:
            s.cursor, hits = lo + lowest_bit(hits), hits & hits - 1
            z = signed(scan.ids[s.cursor])
            if precedes(bounds, _trial(c, g, z, y, m), z):
                _take_trial(scan, g, z, y)
                s.cursor, s.moving = s.cursor + 1, z
                return
            if doubted(bounds):
                return
        s.cursor = lo + RUN
    s.phase = _SEARCHING


@inline
def _search(c: Clusters, scan: Scan, g: Guided) -> None:
    s, x = g.state[0], g.state[0].asker
    s.phase = _AT_TOP
    if x == len(g.pairs):
        return
    hint, solver = find(c.parent, g.neighbour[x]), g.solver[0]
    # Among equal rows, the next one stays the neighbour.
    if not node_at(solver, g.node[x]).twin == node_at(solver, g.node[hint]).twin != NOBODY:
        s.phase, s.cursor, s.ties = _CHOOSING, 0, _list_ties(c, scan, g, x, hint)


@inline
def _choose_next(c: Clusters, scan: Scan, g: Guided) -> None:
    s, x = g.state[0], g.state[0].asker
    y = signed(g.ties[s.cursor])
    trial = _trial(c, g, x, y, margins(c, s, x))
    if s.cursor == 0 or precedes(g.heap.keys, trial, x):
        _take_trial(scan, g, x, y)
    s.cursor += not doubted(g.heap.keys)
    if s.cursor == s.ties:
        s.phase, s.moving = _AT_TOP, x


@inline
def _list_ties(c: Clusters, scan: Scan, g: Guided, x: int, hint: int) -> int:
    """List, in order, every higher cluster that SciPy might find nearest to x, and count them."""
    m, end, count = margins(c, g.state[0], x), scan.state[0].columns, 0
    first, floor = signed(scan.columns[x]) + 1, math.inf
    limit = rival(squared_gap(c.means, x, hint), m)
    while first < end:
        test = window(scan, m.norm, 0.0, limit, math.sqrt(limit))
        lo, hits = next_near(scan, x, first, end, test)
        while hits:
            j, hits = signed(scan.ids[lo + lowest_bit(hits)]), hits & hits - 1
            square = squared_gap(c.means, x, j)
            g.solver[0].spent += LOOK_PAIRS
            if square <= limit:
                limit = min(limit, rival(square, m))
                count *= floor <= limit  # or else this one rules out all before it
                g.ties[count], count, floor = j, count + 1, min(floor, square)
        first = lo + RUN
    return count


@inline
def _trial(c: Clusters, g: Guided, x: int, y: int, m: Margins) -> int:
    """Set up the trial bound, unless it is for this pair already, and return its place."""
    trial, solver, p, q = g.heap.keys[len(g.pairs)], g.solver[0], g.node[x], g.node[y]
    if trial.p != p or trial.q != q:
        equal = node_at(solver, p).twin == node_at(solver, q).twin != NOBODY
        trial.low, trial.high = (0.0, 0.0) if equal else interval(c, x, y, m)
        trial.p, trial.q = p, q
        solver.spent += LOOK_PAIRS
    return len(g.pairs)


@inline
def _take_trial(scan: Scan, g: Guided, x: int, y: int) -> None:
    bound, trial = g.heap.keys[x], g.heap.keys[len(g.pairs)]
    bound.low, bound.high, bound.p, bound.q = trial.low, trial.high, trial.p, trial.q
    g.neighbour[x] = y
    _note_reach(scan, g.heap.keys, x)


@inline
def _note_reach(scan: Scan, bounds: np.ndarray, x: int) -> None:
    """Nothing can lower a bound of 0."""
    reach = bounds[x].high * scan.state[0].zoom
    weigh(scan, x, reach * reach if bounds[x].high else -math.inf)
