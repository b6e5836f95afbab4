"""The recurrence for the best order of a tree's leaves. Imports no compiler.

This is the O(n³) algorithm of Bar-Joseph and others. Two leaves u and w can be the ends of just
one subtree, so one matrix holds every cost C[u, w] of the best path from u to w through that
subtree. With u in its left child and w in its right, that path crosses between them once:

    C[u, w] = min over m and k of  C[u, m] + D[m, k] + C[k, w]

where m is across the left child's split from u, and k across the right child's from w. With the
leaves numbered from left to right, these are min-plus products of contiguous blocks.

`cells` holds C above its zero diagonal and D below. `spans[node]` is where the node's leaves
start, split and stop; a leaf's split is its stop. These functions run as they are, and
`min_plus` compiles them too.
"""

from __future__ import annotations

from typing import Any

import numpy as np

Span = tuple[int, int]


def multiply(tool: Any, A: np.ndarray, B: np.ndarray, out: np.ndarray) -> None:
    """`out[i, j] = min(A[i, k] + B[k, j] for k)`. In compiled code `tool` is scratch space."""
    tool(A, B, out)


def join(cells: np.ndarray, spans: Any, children: Any, buffer: np.ndarray, tool: Any) -> None:
    """Fill in the costs between each pair of siblings in `children`."""
    for a, b in children:
        a_start, a_split, a_stop = spans[a]
        b_start, b_split, b_stop = spans[b]
        for side in range(1 + (a_split < a_stop)):
            u0, u1, m0, m1 = ends(a_start, a_split, a_stop, side)
            reach = buffer[: (u1 - u0) * (b_stop - b_start)].reshape((u1 - u0, b_stop - b_start))
            multiply(tool, costs(cells, u0, u1, m0, m1), cells[b_start:b_stop, m0:m1].T, reach)
            for other in range(1 + (b_split < b_stop)):
                k0, k1, w0, w1 = ends(b_start, b_split, b_stop, other)
                arrivals = reach[:, k0 - b_start : k1 - b_start]
                multiply(tool, arrivals, costs(cells, k0, k1, w0, w1), cells[u0:u1, w0:w1])


def retrace(cells: Any, spans: Any, children: Any, firsts: Any, lasts: Any) -> None:
    """From the root's first and last leaf on the best path, find those of every other node."""
    n = len(children) + 1
    for merge in range(n - 2, -1, -1):
        a, b = children[merge]
        first, last = firsts[n + merge], lasts[n + merge]
        u, w = min(first, last), max(first, last)
        a_start, a_split, a_stop = spans[a]
        b_start, b_split, b_stop = spans[b]
        _, _, m0, m1 = ends(a_start, a_split, a_stop, int(u >= a_split))
        _, _, k0, k1 = ends(b_start, b_split, b_stop, int(w >= b_split))
        leave, enter = crossing(cells, u, w, (m0, m1), (k0, k1))
        if first < last:
            firsts[a], lasts[a], firsts[b], lasts[b] = u, leave, enter, w
        else:
            firsts[b], lasts[b], firsts[a], lasts[a] = w, enter, leave, u


def crossing(cells: np.ndarray, u: int, w: int, leaving: Span, entering: Span) -> tuple[int, int]:
    """The m and the k of the best path from u to w; the lowest k, then m, on a tie."""
    (m0, m1), (k0, k1) = leaving, entering
    if m1 - m0 == k1 - k0 == 1:
        return m0, k0
    totals = costs(cells, u, u + 1, m0, m1) + cells[k0:k1, m0:m1] + costs(cells, k0, k1, w, w + 1)
    k, m = divmod(int(totals.argmin()), m1 - m0)
    return m0 + m, k0 + k


def ends(start: int, split: int, stop: int, side: int) -> tuple[int, int, int, int]:
    """The range where a path through a subtree starts, on one side, and the range where it ends."""
    if split == stop:
        return start, stop, start, stop
    return (split, stop, start, split) if side else (start, split, split, stop)


def costs(cells: np.ndarray, top: int, bottom: int, left: int, right: int) -> np.ndarray:
    return cells[top:bottom, left:right] if top <= left else cells[left:right, top:bottom].T
