"""The order of a tree's leaves with the least sum of distances between neighbours.

This is the O(n³) recurrence of Bar-Joseph and others. Two leaves u and w can be the ends of just
one subtree, so one matrix holds every cost C[u, w] of the best path from u to w through that
subtree. With u in its left child and w in its right, that path crosses between them once:

    C[u, w] = min over m and k of  C[u, m] + D[m, k] + C[k, w]

where m is across the left child's split from u, and k across the right child's from w. With the
leaves numbered from left to right, these are min-plus products of contiguous blocks.
"""

from __future__ import annotations

from itertools import product
from typing import Any

import numpy as np

from .._progress import Report
from ..backends.cpu.workers import Workers
from ..kernels.cpu.tiered import Payoff
from ..kernels.faults import NonFiniteDistance
from .tree import Tree

#: A range of leaves where a path through a subtree may start, and the range where it then ends.
Ends = tuple[slice, slice]

_FEW_TERMS = 6000  # NumPy is done with these before a kernel would have been called
_TERMS_PER_STEP = 300  # of NumPy's, in the time of one interpreted step
_CELLS_PER_BLOCK = 1 << 16
_TILE_ROWS, _TILE_COLUMNS = 256, 512

_payoff = Payoff()


def ordering_bytes(n: int) -> int:
    """The table, one product between the largest children, and the threads' tiles."""
    return 10 * n * n + 20_000 * n


def best_order(tree: Tree, distances: np.ndarray, report: Report) -> np.ndarray:
    """`tree.Z` with the children of some merges swapped. `distances` are condensed."""
    ends = _ends(tree)
    left, right = tree.left.tolist(), tree.right.tolist()
    terms, reported = _terms(tree).cumsum(), 0.0
    with Workers() as workers, np.errstate(over="ignore"):
        compiled = _payoff.reached(terms[-1] / _TERMS_PER_STEP)
        table = _Table(_arranged(tree.order, distances, workers), workers, compiled)
        for k, done in enumerate((terms / terms[-1]).tolist()):
            table.join(ends[left[k]], ends[right[k]])
            if done > reported + 0.002:
                report(reported := done)
        flipped = table.flips(tree, ends)
    Z = tree.Z.copy()
    Z[flipped, :2] = Z[flipped, 1::-1]
    return Z


class _Table:
    """C above the diagonal, and D below it."""

    def __init__(self, cells: np.ndarray, workers: Workers, compiled: bool) -> None:
        self._cells, self._workers, self._compiled = cells, workers, compiled

    def costs(self, rows: slice, columns: slice) -> np.ndarray:
        if rows.start <= columns.start:
            return self._cells[rows, columns]
        return self._cells[columns, rows].T

    def join(self, left: list[Ends], right: list[Ends]) -> None:
        """Fill in the costs between two sibling subtrees. A leaf adds no cost of its own."""
        cells, offset = self._cells, right[0][0].start
        columns = slice(offset, right[-1][0].stop)
        for starts, inner in left:
            reach = cells[columns, inner].T
            if len(left) > 1:
                reach = self._product(self.costs(starts, inner), reach)
            if len(right) == 1:
                cells[starts, columns] = reach
                continue
            for entries, stops in right:
                arrivals = reach[:, entries.start - offset : entries.stop - offset]
                self._product(arrivals, self.costs(entries, stops), cells[starts, stops])

    def flips(self, tree: Tree, ends: list[list[Ends]]) -> list[int]:
        """Retrace the best path. Returns the merges that it crosses from right to left."""
        n, left, right = tree.n, tree.left.tolist(), tree.right.tolist()
        split = int(tree.starts[right[-1]])
        u, w = _least(self._cells[:split, split:])
        flipped, pending = [], [(tree.root, u, split + w)]
        while pending:
            node, first, last = pending.pop()
            a, b = left[node - n], right[node - n]
            u, w = min(first, last), max(first, last)
            m, k = self._crossing(u, _across(ends[a], u), _across(ends[b], w), w)
            steps = [(a, u, m), (b, k, w)]
            if first > last:
                flipped.append(node - n)
                steps = [(a, m, u), (b, w, k)]
            pending += [step for step in steps if step[0] >= n]
        return flipped

    def _crossing(self, u: int, exits: slice, entries: slice, w: int) -> tuple[int, int]:
        if exits.stop - exits.start == entries.stop - entries.start == 1:
            return exits.start, entries.start
        total = self._cells[entries, exits] + self.costs(slice(u, u + 1), exits)
        total += self.costs(entries, slice(w, w + 1))
        k, m = _least(total)
        return exits.start + m, entries.start + k

    def _product(self, A: np.ndarray, B: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        rows, (depth, columns) = len(A), B.shape
        if depth == 1:
            return np.add(A, B, out)
        if rows * depth * columns <= _FEW_TERMS:
            return _min_plus(A, B, out)
        if self._compiled and min(rows, columns) > 1:
            from ..kernels.cpu.min_plus import min_plus

            multiply, height, width = min_plus, _TILE_ROWS, _TILE_COLUMNS
        else:
            width = min(columns, max(1, _CELLS_PER_BLOCK // depth))
            multiply, height = _min_plus, max(1, _CELLS_PER_BLOCK // (depth * width))
        result = np.empty((rows, columns)) if out is None else out

        def fill(corner: tuple[int, int]) -> None:
            i, j = slice(corner[0], corner[0] + height), slice(corner[1], corner[1] + width)
            result[i, j] = multiply(A[i], B[:, j])

        self._workers.each(fill, product(range(0, rows, height), range(0, columns, width)))
        return result


def _min_plus(A: np.ndarray, B: np.ndarray, out: Any = None) -> np.ndarray:
    return np.minimum.reduce(A[:, :, None] + B, 1, None, out)


def _least(matrix: np.ndarray) -> tuple[int, int]:
    return divmod(int(matrix.argmin()), matrix.shape[1])


def _across(ends: list[Ends], leaf: int) -> slice:
    return ends[0][1] if leaf < ends[0][0].stop else ends[1][1]


def _ends(tree: Tree) -> list[list[Ends]]:
    """By node: both ways to cross it, the left child first; for a leaf, the one way."""
    spans = list(map(slice, tree.starts.tolist(), (tree.starts + tree.sizes).tolist()))
    children = zip(tree.left.tolist(), tree.right.tolist(), strict=True)
    inner = [[(spans[a], spans[b]), (spans[b], spans[a])] for a, b in children]
    return [[(span, span)] for span in spans[: tree.n]] + inner


def _terms(tree: Tree) -> np.ndarray:
    """By merge: the sums that its products form."""
    a, b = tree.sizes[tree.left].astype(float), tree.sizes[tree.right].astype(float)
    pairs = np.concatenate([np.ones(tree.n), 2 * a * b])
    return pairs[tree.left] * b + a * pairs[tree.right]


def _arranged(order: np.ndarray, distances: np.ndarray, workers: Workers) -> np.ndarray:
    """A square matrix with the distances between the leaves, in order, below a zero diagonal."""
    n = len(order)
    cells, step = np.empty((n, n)), max(1, _CELLS_PER_BLOCK // n)
    bases = order * n - order * (order + 3) // 2 - 1  # pair i < j is at i's base plus j

    def fill(top: int) -> None:
        rows, columns = slice(top, top + step), slice(0, top + step)
        i, j = order[rows, None], order[columns]
        block = distances[np.where(i < j, bases[rows, None] + j, bases[columns] + i)]
        np.fill_diagonal(block[:, top:], 0.0)
        if not np.isfinite(block).all():
            row, column = np.argwhere(~np.isfinite(block))[0]
            raise NonFiniteDistance(i[row, 0], j[column])
        cells[rows, columns] = block

    workers.each(fill, range(0, n, step))
    return cells
