"""Quick Euclidean assignments. Each gives -1 for a row whose cluster rounding could change."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..backends.cpu.workers import thread_limit

#: How the distances to a cluster's rows become one, where that is not by their mean.
REDUCTIONS: dict[str, Any] = {"single": np.minimum, "complete": np.maximum}

# Fewer rows on either side, or fewer terms, would not repay the preparation.
_FEWEST_ROWS, _FEWEST_TERMS = 8, 300_000
_MOST_ROOTED_COLUMNS = 128  # beyond, the root of float32's error would leave most rows in doubt
_FEWEST_FOR_A_TREE, _MOST_TREE_COLUMNS = 500, 8
_NEIGHBOURS = (2, 32)  # the second round is for rows that repeat
_CELLS_PER_BLOCK, _MOST_CELLS = 1 << 18, 1 << 22
_TERMS_PER_BLOCK, _ROWS_PER_QUERY = 1 << 32, 1 << 13  # so that Ctrl-C is seen
_CELLS_IN_CACHE = 1 << 15


def screened(
    X: np.ndarray, rows: np.ndarray, linkage: str, labels: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """The cluster of each row of `X`, by the least, greatest or mean distance to `rows`."""
    found, d = np.full(len(X), -1), X.shape[1]
    if linkage == "single" and d <= _MOST_TREE_COLUMNS and len(X) >= _FEWEST_FOR_A_TREE:
        _by_tree(X, rows, labels, found)
    rooted = linkage not in REDUCTIONS
    for dtype in [np.float32] * (not rooted or d <= _MOST_ROOTED_COLUMNS) + [np.float64]:
        left = np.flatnonzero(found < 0)
        if not _is_worthwhile(len(left), rows):
            break
        with np.errstate(all="ignore"):
            products = _Products(rows, linkage, labels, shares, dtype)
            for start in range(0, len(left), products.step):
                some = left[start : start + products.step]
                found[some] = products.nearest(X, some)
    return found


def screened_centres(X: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The centre whose squared distance, times its scale of 1 at most, is the least."""
    found = np.full(len(X), -1)
    if not _is_worthwhile(len(X), centres):
        return found
    step = max(1, min(_MOST_CELLS // sum(centres.shape), 4 * _CELLS_PER_BLOCK // len(centres)))
    with np.errstate(all="ignore"):
        theirs = _squares(centres)
        for i in range(0, len(X), step):
            block = X[i : i + step].astype(float, copy=False)
            own, costs = _squares(block), block @ centres.T
            costs *= -2
            costs += theirs
            costs += own[:, None]
            costs *= scales
            reach = np.sqrt(own) + np.sqrt(theirs.max())
            found[i : i + step] = _clear_winners(costs, _error(reach, X.shape[1]))
    return found


def _is_worthwhile(count: int, rows: np.ndarray) -> bool:
    terms = count * len(rows) * (rows.shape[1] + 4)
    return min(count, len(rows)) >= _FEWEST_ROWS and terms >= _FEWEST_TERMS


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.vecdot(rows, rows)


def _error(reach: np.ndarray, d: int) -> np.ndarray:
    """A bound on that of a squared distance, given the sum of the two rows' lengths.

    It overflows before any term of the product does.
    """
    limits = np.finfo(reach.dtype)
    return (d + 10) * ((2 * reach) ** 2 * (limits.eps / 2) + 2 * limits.tiny)


def _clear_winners(costs: np.ndarray, error: np.ndarray) -> np.ndarray:
    close = costs <= (costs.min(axis=1) + 2 * error)[:, None]
    sure = (np.count_nonzero(close, axis=1) == 1) & np.isfinite(error)
    return np.where(sure, close.argmax(axis=1), -1)


def _by_tree(X: np.ndarray, rows: np.ndarray, labels: np.ndarray, found: np.ndarray) -> None:
    from scipy.spatial import KDTree

    tree = KDTree(rows, balanced_tree=False, compact_nodes=False)
    for count in _NEIGHBOURS:
        left = np.flatnonzero(found < 0)
        for start in range(0, len(left), _ROWS_PER_QUERY):
            some = left[start : start + _ROWS_PER_QUERY]
            workers = thread_limit() if len(some) == _ROWS_PER_QUERY else 1
            distances, near = tree.query(X[some], count, workers=workers)
            # A neighbour that is missing, or whose distance overflows, is infinitely far.
            theirs = labels.take(near, mode="clip")
            tied = distances * (1 - 1e-12) <= distances[:, :1] + 1e-140
            doubt = tied[:, -1] | (tied & (theirs != theirs[:, :1])).any(axis=1)
            found[some] = np.where(doubt | (distances[:, 0] > 1e150), -1, theirs[:, 0])


class _Products:
    """Squared distances as one matrix product, with a bound on what cancellation loses."""

    def __init__(
        self, rows: np.ndarray, linkage: str, labels: np.ndarray, shares: np.ndarray, dtype: Any
    ) -> None:
        self._linkage, self._limits = linkage, np.finfo(dtype)
        # Any point among the rows keeps the cancellation small.
        self._origin = rows[:: len(rows) // 32 + 1].mean(axis=0, dtype=float)
        order = np.argsort(labels, kind="stable")
        self._starts = np.searchsorted(labels[order], np.arange(labels.max() + 1))
        self._shares, self._rows = shares[order].astype(dtype), self._extended(rows, order)
        self._radius = np.sqrt(self._rows[:, -2].max())
        self._rows[:, -2:] = -0.5 * self._rows[:, :-3:-1]  # to meet the other side's, times -2
        # Blocks stay in the cache, unless the product needs more rows to run at full speed.
        wanted = max(_CELLS_PER_BLOCK // sum(rows.shape), min(rows.shape[1], 1024))
        self.step = max(1, min(wanted, _TERMS_PER_BLOCK // rows.size, _MOST_CELLS // len(rows)))

    def nearest(self, X: np.ndarray, some: np.ndarray) -> np.ndarray:
        block = self._extended(X, some)
        reach = np.sqrt(block[:, -2]) + self._radius
        error = _error(reach, X.shape[1])
        block *= -2
        cells = block @ self._rows.T
        if self._linkage in REDUCTIONS:
            costs = REDUCTIONS[self._linkage].reduceat(cells, self._starts, axis=1)
        else:
            np.sqrt(np.abs(cells, out=cells), out=cells)
            cells *= self._shares
            costs = np.add.reduceat(cells, self._starts, axis=1)
            error = np.sqrt(error) + len(self._rows) * self._limits.eps * reach
        return _clear_winners(costs, error)

    def _extended(self, rows: np.ndarray, some: np.ndarray) -> np.ndarray:
        """Those rows, centred, with two more columns: their squared lengths, and ones."""
        extended = np.empty((len(some), rows.shape[1] + 2), self._limits.dtype)
        step = max(1, _CELLS_IN_CACHE // rows.shape[1])
        for i in range(0, len(some), step):
            part = extended[i : i + step]
            centred = np.subtract(rows[some[i : i + step]], self._origin, part[:, :-2], dtype=float)
            part[:, -2], part[:, -1] = _squares(centred), 1.0
        return extended
