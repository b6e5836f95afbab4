"""The table behind SciPy's order of the leaves, bit for bit, in O(n³) time rather than O(n⁴).

SciPy runs the recurrence of `leaf_order` in float32. For each pair of ends (u, w) it sorts the
m and the k by cost, and stops once a bound shows that no later crossing is cheaper. That bound is
rounded too, so it can hide a crossing that is one unit cheaper. Here the least cost comes from two
scans, and SciPy's search is replayed only where the bound exceeds that cost.

`costs` is symmetric, and `cells` holds the distances below its diagonal. None is negative, so
costs compare as their bits do, and LLVM vectorises a minimum of integers.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from . import leaf_order
from .jit import helper, inline, kernel

#: SciPy's infinity. Every cost must stay below it.
CEILING = 2.0**30
# A crossing within this of the best, by the scans' order of additions, may win by SciPy's.
_SLACK, _UNDERFLOW = 1 + 2.0**-20, 2.0**-145

_ends = helper(leaf_order.ends)


class Scratch(NamedTuple):
    #: By k: the cost from u up to it.
    arrivals: np.ndarray
    #: The m, then the k, in the order of SciPy's search.
    orders: np.ndarray
    #: The ranges that wait to be sorted.
    pending: np.ndarray


def make_scratch(n: int) -> Scratch:
    return Scratch(np.empty(n, np.float32), np.empty((2, n), np.intp), np.empty((n, 2), np.intp))


@inline
def _bits(cost: Any) -> Any:
    return np.float32(cost).view(np.int32)


@inline
def _cost(bits: Any) -> Any:
    return np.int32(bits).view(np.float32)


@kernel
def join(
    costs: np.ndarray,
    cells: np.ndarray,
    spans: np.ndarray,
    children: np.ndarray,
    rows: tuple[int, int],
    scratch: Scratch,
) -> None:
    """Fill in the costs between each pair of siblings, for the u within `rows`."""
    for merge in range(len(children)):
        a, b = spans[children[merge, 0]], spans[children[merge, 1]]
        for side in range(1 + (a[1] < a[2])):
            u0, u1, m0, m1 = _ends(a[0], a[1], a[2], side)
            u0, u1 = max(u0, rows[0]), min(u1, rows[1])
            for other in range((1 + (b[1] < b[2])) * (u0 < u1)):
                k0, k1, w0, w1 = _ends(b[0], b[1], b[2], other)
                between, floor = cells[k0:k1, m0:m1], CEILING
                for k in range(k1 - k0):
                    for m in range(m1 - m0):
                        floor = min(floor, between[k, m])
                for u in range(u0, u1):
                    before = costs[u, m0:m1]
                    _arrive(before, cells, k0, m0, scratch.arrivals[: k1 - k0])
                    floors = _lowest(before), floor
                    for w in range(w0, w1):
                        after = costs[w, k0:k1]
                        cost, certain = _least(before, after, cells, k0, m0, floors, scratch)
                        if not certain:
                            cost = _replay(before, after, between, np.float32(floor), scratch)
                        costs[u, w] = costs[w, u] = cost


@inline
def _lowest(costs: np.ndarray) -> Any:
    least = _bits(CEILING)
    for cost in costs:
        least = min(least, _bits(cost))
    return _cost(least)


@inline
def _arrive(before: np.ndarray, cells: np.ndarray, k0: int, m0: int, out: np.ndarray) -> None:
    for k in range(len(out)):
        across, least = cells[k0 + k, m0:], _bits(CEILING)
        for m in range(len(before)):
            least = min(least, _bits(before[m] + np.float32(across[m])))
        out[k] = _cost(least)


@inline
def _least(
    before: np.ndarray,
    after: np.ndarray,
    cells: np.ndarray,
    k0: int,
    m0: int,
    floors: tuple[Any, float],
    scratch: Scratch,
) -> tuple[Any, bool]:
    """The least cost of a crossing, and whether SciPy's search is sure to find it.

    `floors` are the least of `before`, and the least distance across.
    """
    arrivals, floor = scratch.arrivals, np.float32(floors[1])
    near = least = visible = _bits(CEILING)
    for k in range(len(after)):
        near = min(near, _bits(arrivals[k] + after[k]))
    limit = np.float32(_cost(near) * _SLACK + _UNDERFLOW)
    for k in range(len(after)):
        if arrivals[k] + after[k] <= limit:
            across, onwards = cells[k0 + k, m0:], after[k]
            if visible == least <= _bits(floors[0] + onwards + floors[1]):
                continue  # or equal rows would make every k a contender
            for m in range(len(before)):
                sides = before[m] + onwards
                cost = _bits(sides + across[m])
                least, visible = min(least, cost), min(visible, max(cost, _bits(sides + floor)))
    return _cost(least), visible == least or len(before) * len(after) == 1


@helper
def _replay(
    before: np.ndarray, after: np.ndarray, between: np.ndarray, floor: Any, scratch: Scratch
) -> Any:
    ms, ks, least = scratch.orders[0], scratch.orders[1], np.float32(CEILING)
    _sort(before, ms, scratch.pending)
    _sort(after, ks, scratch.pending)
    for i in range(len(before)):
        for j in range(len(after)):
            sides = before[ms[i]] + after[ks[j]]
            if sides + floor >= least:
                break
            least = min(least, np.float32(sides + between[ks[j], ms[i]]))
    return least


@helper
def _sort(keys: np.ndarray, order: np.ndarray, pending: np.ndarray) -> None:
    """Indices by key, with ties where SciPy's quicksort leaves them."""
    for i in range(len(keys)):
        order[i] = i
    pending[0, 0], pending[0, 1], waiting = 0, len(keys) - 1, int(len(keys) > 1)
    while waiting:
        waiting -= 1
        first, last = pending[waiting, 0], pending[waiting, 1]
        # Three places are put in order: all that there are, or so that the pivot comes last.
        second, third = (first + 1, last) if last - first < 3 else (last, (first + last + 1) // 2)
        _exchange(keys, order, first, second)
        if _exchange(keys, order, second, third):
            _exchange(keys, order, first, second)
        if last - first < 3:
            continue
        split = first
        for i in range(first, last + 1):
            if i == last or keys[order[i]] < keys[order[last]]:
                order[i], order[split], split = order[split], order[i], split + 1
        for lo, hi in ((first, split - 2), (split, last)):
            if lo < hi:
                pending[waiting, 0], pending[waiting, 1], waiting = lo, hi, waiting + 1


@inline
def _exchange(keys: np.ndarray, order: np.ndarray, i: int, j: int) -> bool:
    inverted = keys[order[i]] > keys[order[j]]
    if inverted:
        order[i], order[j] = order[j], order[i]
    return inverted


@kernel
def mark_turns(
    costs: np.ndarray, spans: np.ndarray, children: np.ndarray, turned: np.ndarray
) -> None:
    """By node: whether its parent's own best path, the first on a tie, runs through it backwards.

    SciPy turns each such subtree, whatever path the root needs. That is why it misses the optimum.
    """
    for merge in range(len(children)):
        a, b = children[merge, 0], children[merge, 1]
        least, first, last = np.float32(CEILING), 0, 0
        for u in range(spans[a, 0], spans[a, 2]):
            for w in range(spans[b, 0], spans[b, 2]):
                if costs[u, w] < least:
                    least, first, last = costs[u, w], u, w
        turned[a], turned[b] = first >= spans[a, 1], last < spans[b, 1]
