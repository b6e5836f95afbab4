"""Run the recurrence for the best leaf order: on NumPy, or compiled and on all cores."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from .._progress import Report
from ..backends.cpu.workers import Workers
from ..kernels.cpu import leaf_order
from ..kernels.cpu.tiered import Payoff
from ..kernels.faults import NonFiniteDistance
from .tree import Tree

_TERMS_PER_STEP, _STEPS_PER_MERGE = 300, 150  # NumPy's speed and overhead, in interpreted steps
_TERMS_PER_RUN = 30_000_000  # of merges between two reports; a larger merge is shared out
_CELLS_PER_BLOCK = 1 << 16
_TILE_ROWS, _TILE_COLUMNS = 192, 256

_payoff = Payoff()


def ordering_bytes(n: int) -> int:
    """The table, the operands of the largest product, and the threads' scratch space."""
    return 12 * n * n + 2000 * n


def best_order(tree: Tree, distances: np.ndarray, report: Report) -> np.ndarray:
    """`tree.Z` with the children of some merges swapped. `distances` are condensed."""
    n, terms, stops = tree.n, _terms(tree), tree.starts + tree.sizes
    spans = np.column_stack([tree.starts, np.concatenate([stops[:n], stops[tree.left]]), stops])
    children = np.column_stack([tree.left, tree.right])
    compiled = _payoff.reached(terms.sum() / _TERMS_PER_STEP + n * _STEPS_PER_MERGE)
    with Workers() as workers, np.errstate(over="ignore", invalid="ignore"):
        cells, buffer = _arranged(tree.order, distances, workers), np.empty(n * n // 4)
        join = _joiner(cells, spans, buffer, workers, compiled)
        for run, done in _runs(terms):
            join(children[run], terms[run.start] > _TERMS_PER_RUN)
            report(done)
        flipped = _flipped(cells, spans, children, compiled)
    Z = tree.Z.copy()
    Z[flipped, :2] = Z[flipped, 1::-1]
    return Z


def _runs(terms: np.ndarray) -> Iterator[tuple[slice, float]]:
    """Consecutive merges to do in one go, a large one alone, and the share done after them."""
    totals, large = terms.cumsum(), terms > _TERMS_PER_RUN
    breaks = (np.diff(totals // _TERMS_PER_RUN) > 0) | large[:-1]
    for start, stop in itertools.pairwise([0, *(np.flatnonzero(breaks) + 1), len(terms)]):
        yield slice(start, stop), totals[stop - 1] / totals[-1]


def _joiner(
    cells: np.ndarray, spans: np.ndarray, buffer: np.ndarray, workers: Workers, compiled: bool
) -> Callable[[np.ndarray, bool], None]:
    """A function that joins pairs of siblings, given whether they are large."""
    if not compiled:
        listed = spans.tolist()
        return lambda pairs, _: leaf_order.join(cells, listed, pairs.tolist(), buffer, _by_numpy)
    from ..kernels.cpu import min_plus

    room = min_plus.scratch(len(cells))

    def tile(A: np.ndarray, B: np.ndarray, out: np.ndarray) -> None:
        min_plus.product(min_plus.scratch(len(B)), A, B, out)

    def shared(A: np.ndarray, B: np.ndarray, out: np.ndarray) -> None:
        if A.strides[1] > A.itemsize and B.shape[1] > _TILE_COLUMNS // 4:
            A = A.copy()  # each row is read again for every panel of columns
        workers.each(lambda blocks: tile(*blocks), _tiles(A, B, out, _TILE_ROWS, _TILE_COLUMNS))

    def join(pairs: np.ndarray, large: bool) -> None:
        if large:
            leaf_order.join(cells, spans, pairs, buffer, shared)
        else:
            min_plus.join(cells, spans, pairs, buffer, room)

    return join


def _by_numpy(A: np.ndarray, B: np.ndarray, out: np.ndarray) -> None:
    if len(B) == 1:
        np.add(A, B, out)
    elif len(A) == 1 or len(A) * B.size <= _CELLS_PER_BLOCK:
        np.minimum.reduce(A[:, :, None] + B, axis=1, out=out)
    else:
        height = max(1, _CELLS_PER_BLOCK // B.size)
        for blocks in _tiles(A, np.ascontiguousarray(B), out, height, B.shape[1]):
            _by_numpy(*blocks)


def _tiles(
    A: np.ndarray, B: np.ndarray, out: np.ndarray, height: int, width: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    for i, j in itertools.product(range(0, len(A), height), range(0, B.shape[1], width)):
        yield A[i : i + height], B[:, j : j + width], out[i : i + height, j : j + width]


def _flipped(
    cells: np.ndarray, spans: np.ndarray, children: np.ndarray, compiled: bool
) -> np.ndarray:
    """By merge: whether the best path crosses it from right to left."""
    n, split = len(cells), spans[-1, 1]
    firsts, lasts = np.empty((2, 2 * n - 1), np.intp)
    firsts[-1] = cells[:split, split:].min(axis=1).argmin()
    lasts[-1] = split + cells[firsts[-1], split:].argmin()
    if compiled:
        from ..kernels.cpu.min_plus import retrace

        retrace(cells, spans, children, firsts, lasts)
    else:
        leaf_order.retrace(cells, spans.tolist(), children.tolist(), firsts.data, lasts.data)
    return firsts[n:] > lasts[n:]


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
    bases[order == n - 1] = n * n  # now that index is never above j's base plus i

    def fill(top: int) -> None:
        rows, columns = slice(top, top + step), slice(0, top + step)
        i, j = order[rows, None], order[columns]
        block = distances.take(np.minimum(bases[rows, None] + j, bases[columns] + i), mode="clip")
        np.fill_diagonal(block[:, top:], 0.0)
        if not np.isfinite(block).all():
            row, column = np.argwhere(~np.isfinite(block))[0]
            raise NonFiniteDistance(i[row, 0], j[column])
        cells[rows, columns] = block

    workers.each(fill, range(0, n, step))
    return cells
