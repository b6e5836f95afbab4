"""Run the recurrence for the best leaf order or for SciPy's, on all cores once that pays."""

from __future__ import annotations

import functools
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
_SCIPY_TERMS_PER_STEP, _ROWS_PER_PART = 10, 32

_payoff, _scipy_payoff = Payoff(), Payoff()


def ordering_bytes(n: int) -> int:
    """The table, the operands of the largest product, and the threads' scratch space."""
    return 12 * n * n + 2000 * n


def best_order(tree: Tree, distances: np.ndarray, report: Report) -> np.ndarray:
    """`tree.Z` with the children of some merges swapped. `distances` are condensed."""
    n, terms, (spans, children) = tree.n, _terms(tree), _layout(tree)
    compiled = _payoff.reached(terms.sum() / _TERMS_PER_STEP + n * _STEPS_PER_MERGE)
    with Workers() as workers, np.errstate(over="ignore", invalid="ignore"):
        cells, buffer = _arranged(tree.order, distances, workers), np.empty(n * n // 4)
        join = _joiner(cells, spans, buffer, workers, compiled)
        for run, done in _runs(terms):
            join(children[run], terms[run.start] > _TERMS_PER_RUN)
            report(done)
        flipped = _flipped(cells, spans, children, compiled)
    return _with_flips(tree, flipped)


def scipys_order(tree: Tree, distances: np.ndarray, report: Report) -> np.ndarray | None:
    """What SciPy's `optimal_leaf_ordering` returns; None if SciPy is sooner, or must be asked."""
    n, terms = tree.n, _terms(tree)
    if not _scipy_payoff.reached(terms.sum() / _SCIPY_TERMS_PER_STEP + n * (n / 4 + 100)):
        return None
    from ..kernels.cpu import greedy_order

    lowest = np.minimum(distances.min(), tree.Z[:, 2].min())
    if not (lowest >= 0 and distances.max() < greedy_order.CEILING / (2 * n)):
        return None
    (spans, children), costs = _layout(tree), np.zeros((n, n), np.float32)

    def join(run: slice, rows: tuple[int, int]) -> None:
        greedy_order.join(costs, cells, spans, children[run], rows, greedy_order.make_scratch(n))

    with Workers() as workers:
        cells = _arranged(tree.order, distances, workers)
        for run, done in _runs(terms):
            parts = [(0, n)]
            if terms[run.start] > _TERMS_PER_RUN:
                start, _, stop = spans[children[run.start, 0]].tolist()
                parts = [(u, u + _ROWS_PER_PART) for u in range(start, stop, _ROWS_PER_PART)]
            workers.each(functools.partial(join, run), parts)
            report(done)
    turned = np.zeros(tree.root + 1, bool)
    greedy_order.mark_turns(costs, spans, children, turned)
    return _with_flips(tree, tree.path_sums(turned)[n:] % 2 == 1)


def _layout(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """By node, where its leaves start, split and stop; by merge, the children."""
    stops = tree.starts + tree.sizes
    splits = np.concatenate([stops[: tree.n], stops[tree.left]])
    return np.column_stack([tree.starts, splits, stops]), np.column_stack([tree.left, tree.right])


def _with_flips(tree: Tree, flipped: np.ndarray) -> np.ndarray:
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
