"""Quick Euclidean assignments. Each gives -1 for a row whose cluster rounding could change."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ..backends.cpu.workers import Workers

#: For some new rows: their numbers, their squared distances, and each row's bound on the error.
Blocks = Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]

#: How the distances to a cluster's rows become one, where that is not by their mean.
REDUCTIONS: dict[str, Any] = {"single": np.minimum, "complete": np.maximum}

# Fewer rows on either side, or fewer terms, would not repay the preparation.
_FEWEST_ROWS, _FEWEST_TERMS = 8, 300_000
_MOST_ROOTED_COLUMNS = 128  # beyond, the root of float32's error would leave most rows in doubt
_FEWEST_FOR_A_TREE, _MOST_TREE_COLUMNS = 500, 8
_NARROW = 64  # NumPy is slow along rows this short, so their arrays are laid out by column
_NEIGHBOURS = (2, 32)  # the second round is for rows that repeat
_CELLS_IN_CACHE, _CELLS_PER_BLOCK, _MOST_CELLS = 1 << 15, 1 << 18, 1 << 22
_TERMS_PER_BLOCK, _ROWS_PER_QUERY = 1 << 32, 1 << 11  # so that Ctrl-C is seen


@np.errstate(all="ignore")
def screened(
    X: np.ndarray, rows: np.ndarray, linkage: str, labels: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """The cluster of each row of `X`, by the least, greatest or mean distance to `rows`."""
    found, d, reduction = np.full(len(X), -1), X.shape[1], REDUCTIONS.get(linkage)
    if linkage == "single" and d <= _MOST_TREE_COLUMNS and len(X) >= _FEWEST_FOR_A_TREE:
        _by_tree(X, rows, labels, found)
    products: list[Callable[..., Blocks]] = [_in_float32, _in_float64]
    for product in products[not reduction and d > _MOST_ROOTED_COLUMNS :]:
        if not _is_worthwhile(len(left := np.flatnonzero(found < 0)), rows):
            break
        order = np.argsort(labels, kind="stable")
        starts = np.searchsorted(labels[order], np.arange(labels.max() + 1))
        weights = shares[order].astype(np.float32 if product is _in_float32 else float)
        for some, cells, error in product(X, left, rows, order):
            if reduction:
                found[some] = _clear_winners(reduction.reduceat(cells, starts, axis=1), error)
                continue
            np.sqrt(np.abs(cells, out=cells), out=cells)
            cells *= weights
            means = np.add.reduceat(cells, starts, axis=1)
            summing = len(rows) * np.finfo(means.dtype).eps * means.max(axis=1)
            found[some] = _clear_winners(means, np.sqrt(error) + summing)
    return found


@np.errstate(all="ignore")
def screened_centres(X: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The centre whose squared distance, times its scale of 1 at most, is the least."""
    found = np.full(len(X), -1)
    if _is_worthwhile(len(X), centres):
        for some, cells, error in _in_float64(X, np.arange(len(X)), centres, None):
            found[some] = _clear_winners(cells * scales, error)
    return found


def _by_tree(X: np.ndarray, rows: np.ndarray, labels: np.ndarray, found: np.ndarray) -> None:
    from scipy.spatial import KDTree

    tree = KDTree(rows, leafsize=24, compact_nodes=False, balanced_tree=False)

    def settle(count: int, some: np.ndarray) -> None:
        distances, near = tree.query(X[some], count)
        # A neighbour that is missing, or whose distance overflows, is infinitely far.
        distances, theirs = distances.T.copy(), labels.take(near.T, mode="clip")
        tied = distances * (1 - 1e-12) <= distances[0] + 1e-140
        doubt = tied[-1] | (tied & (theirs != theirs[0])).any(axis=0) | (distances[0] > 1e150)
        found[some] = np.where(doubt, -1, theirs[0])

    with Workers() as workers:
        for count in _NEIGHBOURS:
            left = np.flatnonzero(found < 0)
            step = np.clip(-(-len(left) // workers.limit), _FEWEST_FOR_A_TREE, _ROWS_PER_QUERY)
            workers.each(partial(settle, count), _runs(left, step))


def _in_float32(X: np.ndarray, left: np.ndarray, rows: np.ndarray, order: np.ndarray) -> Blocks:
    """From centred copies, whose last two columns make the product add the squared lengths."""
    origin = rows[:: len(rows) // 32 + 1].mean(axis=0, dtype=float)  # any point among them serves
    theirs = _extended(rows, order, origin)
    longest = theirs[:, -2].max()
    theirs[:, -2:] = -0.5 * theirs[:, :-3:-1]
    for some in _runs(left, _step(rows)):
        block = _extended(X, some, origin)
        error = _error(block[:, -2], longest, X.shape[1])
        block *= -2
        yield some, block @ theirs.T, error


def _in_float64(
    X: np.ndarray, left: np.ndarray, rows: np.ndarray, order: np.ndarray | None
) -> Blocks:
    """From the rows as they are, since copying wide ones takes as long as their product."""
    rows = rows.astype(float, copy=False)
    theirs = np.vecdot(rows, rows)
    narrow = max(rows.shape) <= _NARROW
    for some in _runs(left, _step(rows)):
        block = X[some[0] : some[-1] + 1] if len(left) == len(X) else X[some]
        block = block.astype(float, copy=False)
        own = np.einsum("ij,ij->i", block, block) if narrow else np.vecdot(block, block)
        cells = (rows @ block.T).T if narrow and order is None else block @ rows.T
        cells *= -2
        cells += theirs
        cells += own[:, None]
        yield (
            some,
            cells if order is None else cells.take(order, axis=1),
            _error(own, theirs.max(), X.shape[1]),
        )


def _extended(rows: np.ndarray, some: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """Those rows less `origin`, then their squared lengths, then ones."""
    extended = np.empty((len(some), rows.shape[1] + 2), np.float32)
    step = max(1, _CELLS_IN_CACHE // rows.shape[1])
    for part, numbers in zip(_runs(extended, step), _runs(some, step), strict=True):
        centred = np.subtract(rows[numbers], origin, part[:, :-2], dtype=float)
        part[:, -2], part[:, -1] = np.vecdot(centred, centred), 1.0
    return extended


def _error(own: np.ndarray, longest: Any, d: int) -> np.ndarray:
    """What cancellation can lose, given squared lengths. It overflows before a product does."""
    limits, reach = np.finfo(own.dtype), np.sqrt(own) + np.sqrt(longest)
    return (d + 10) * ((2 * reach) ** 2 * (limits.eps / 2) + 2 * limits.tiny)


def _clear_winners(costs: np.ndarray, error: np.ndarray) -> np.ndarray:
    k = costs.shape[1]
    costs = np.asfortranarray(costs) if k <= _NARROW else costs
    close = costs <= (costs.min(axis=1) + 2 * error)[:, None]
    numbers = np.arange(k, dtype=np.min_scalar_type(k))
    sure = (close.sum(axis=1, dtype=numbers.dtype) == 1) & np.isfinite(error)
    return np.where(sure, (close * numbers).max(axis=1), np.intp(-1))


def _is_worthwhile(count: int, rows: np.ndarray) -> bool:
    terms = count * len(rows) * (rows.shape[1] + 4)
    return min(count, len(rows)) >= _FEWEST_ROWS and terms >= _FEWEST_TERMS


def _step(rows: np.ndarray) -> int:
    """Blocks stay in the cache, unless the product needs more rows to run at full speed."""
    wanted = max(_CELLS_PER_BLOCK // sum(rows.shape), min(rows.shape[1], 1024))
    return max(1, min(wanted, _TERMS_PER_BLOCK // rows.size, _MOST_CELLS // sum(rows.shape)))


def _runs(items: np.ndarray, step: int) -> Iterator[np.ndarray]:
    return (items[start : start + step] for start in range(0, len(items), step))
