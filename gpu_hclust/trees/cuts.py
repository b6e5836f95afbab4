"""Flat clusters from a tree."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from .._planning import require_host_memory
from ..backends.cpu.workers import Workers
from ..kernels.cpu import walks
from ..kernels.cpu.tiered import Payoff
from .tree import Tree, check_tree

# From this many cuts on, one NumPy call per leaf beats an interpreted pass over the leaves per cut.
_MANY_CUTS = 64
_STEPS_PER_LEAF, _CELLS_PER_STEP = 15, 60  # that call's overhead and speed, in interpreted steps
_CELLS_PER_BLOCK = 1 << 19

_payoff = Payoff()


def cut(Z: Any, n_clusters: Any = None, *, height: Any = None, min_size: int = 1) -> np.ndarray:
    """Cut a tree into flat clusters, by their number or at a height.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
        A linkage matrix.
    n_clusters : int or sequence of int, optional
        Undo the last merges until exactly this many clusters are left, even among ties.
    height : float or sequence of float, optional
        Keep the largest subtrees in which no merge is above this height, as `fcluster` does.
    min_size : int
        Rows in smaller clusters get the label -1. `n_clusters` counts only the others.

    Returns
    -------
    labels : ndarray of shape (n,), or (n, cuts) for a sequence
        Clusters are numbered from 0, in the order of their first rows.

    Examples
    --------
    >>> Z = [[0, 1, 1.0, 2], [2, 3, 1.0, 2], [5, 6, 3.0, 4], [4, 7, 9.0, 5]]
    >>> cut(Z, 2)
    array([0, 0, 0, 0, 1])
    >>> cut(Z, 2, min_size=2)
    array([ 0,  0,  1,  1, -1])
    >>> cut(Z, height=[1.0, 5.0]).T
    array([[0, 0, 1, 1, 2],
           [0, 0, 0, 0, 1]])
    """
    if (n_clusters is None) == (height is None):
        raise ValueError("Pass exactly one of n_clusters and height.")
    if not isinstance(min_size, numbers.Integral) or min_size < 1:
        raise ValueError(f"min_size must be a positive integer, not {min_size!r}.")
    tree = check_tree(Z)
    if height is None:
        merges = _merges_for_counts(tree, _levels(n_clusters, "n_clusters", "iu"), min_size)
    else:
        merges = tree.levels.searchsorted(_levels(height, "height", "iuf"), "right")
    labels = labels_after(tree, merges.reshape(-1))
    if min_size > 1:
        for column in labels.T:
            large = np.bincount(column) >= min_size
            column[:] = np.where(large, large.cumsum() - 1, -1)[column]
    return labels if merges.ndim else labels[:, 0]


def cut_tree(Z: Any, n_clusters: Any = None, height: Any = None) -> np.ndarray:
    """SciPy's `cut_tree`: a column of labels for each count or height, by default for every count.

    A merge at exactly `height` is left undone. Where heights invert, merges count in the order in
    which they were made, so each column has as many clusters as were asked for.

    Examples
    --------
    >>> cut_tree([[0, 1, 1.0, 2], [2, 3, 2.5, 3]], [3, 2]).T
    array([[0, 1, 2],
           [0, 0, 1]])
    """
    if height is not None and n_clusters is not None:
        raise ValueError("At least one of either height or n_clusters must be None")
    tree = check_tree(Z)
    if height is not None:
        merges = tree.levels.searchsorted(_levels(height, "height", "iuf"))
    elif n_clusters is not None:
        merges = tree.n - np.searchsorted(
            np.arange(tree.n), _levels(n_clusters, "n_clusters", "iuf")
        )
    else:
        merges = np.arange(tree.n)
    sequence, heights = None, tree.Z[:, 2]
    if np.array_equal(tree.peaks, heights):  # among ties, SciPy goes upwards and then rightwards
        sequence = np.lexsort((tree.starts[tree.n :], -tree.depths[tree.n :], heights))
    return labels_after(tree, np.reshape(merges, -1), sequence)


def labels_after(tree: Tree, merges: np.ndarray, sequence: np.ndarray | None = None) -> np.ndarray:
    """One column of labels for each count of merges, taken from the start of `sequence`."""
    n, cuts = tree.n, len(merges)
    require_host_memory(8 * n * cuts, f"Cutting {n:,} rows {cuts:,} ways", "Ask for fewer cuts.")
    lasts, leaders = _succession(tree, tree.sequence if sequence is None else sequence)
    number: Any = walks.number_clusters
    if cuts >= _MANY_CUTS:
        if not _payoff.reached(n * (_STEPS_PER_LEAF + cuts / _CELLS_PER_STEP)):
            return _many_labels(lasts, leaders, merges)
        number = number.compiled
    labels, step = np.empty((cuts, n), np.int64), max(1, _CELLS_PER_BLOCK // n)

    def fill(first: int) -> None:
        number(labels[first : first + step].ravel(), lasts, leaders, merges[first : first + step])

    if cuts <= step:
        fill(0)
    else:
        with Workers() as workers:
            workers.each(fill, range(0, cuts, step))
    return labels.T


def _succession(tree: Tree, sequence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each leaf, how many merges it lasts as its cluster's first, and who is first then."""
    n, firsts = tree.n, np.arange(tree.root + 1)
    followers, lasts, leaders = np.empty(n - 1, np.intp), np.empty(n, np.intp), np.zeros(n, np.intp)
    walks.find_leaders(tree.left, tree.right, firsts, followers)
    lasts[0], lasts[followers[sequence]] = n, np.arange(n - 1)
    leaders[followers] = firsts[n:]
    return lasts, leaders


def _many_labels(lasts: np.ndarray, leaders: np.ndarray, merges: np.ndarray) -> np.ndarray:
    """`walks.number_clusters` across all cuts at once."""
    labels, counts = np.empty((len(lasts), len(merges)), np.int64), np.zeros(len(merges), np.int64)
    for row, last, leader in zip(labels, lasts.tolist(), leaders.tolist(), strict=True):
        first = merges <= last
        row[:] = labels[leader]
        np.copyto(row, counts, where=first)
        counts += first
    return labels


def _levels(given: Any, name: str, kinds: str) -> np.ndarray:
    levels = np.asarray(given)
    if (
        levels.ndim > 1
        or (levels.size and levels.dtype.kind not in kinds)
        or np.count_nonzero(levels != levels)
    ):
        kind = "a number" if "f" in kinds else "an integer"
        raise ValueError(f"{name} must be {kind} or a sequence of them, not {given!r}.")
    return levels


def _merges_for_counts(tree: Tree, counts: np.ndarray, min_size: int) -> np.ndarray:
    """The most merges that leave each count of clusters of `min_size` rows or more."""
    if min_size == 1:
        most = np.arange(1, tree.n + 1)
    else:
        large, last_first = (tree.sizes >= min_size).astype(np.intp), tree.sequence[::-1]
        gained = (large[tree.left] + large[tree.right] - large[tree.n :])[last_first]
        # Undoing a merge adds one cluster at most, so each count up to the peak is met on the way.
        most = np.maximum.accumulate(np.concatenate([large[-1:], gained]).cumsum())
    wrong = counts[(counts < 1) | (counts > most[-1])]
    if wrong.size:
        sized = f" of at least {min_size} rows" if min_size > 1 else ""
        raise ValueError(
            f"n_clusters must be positive and at most {most[-1]}, not {wrong[0]}: no cut of this "
            f"tree has more clusters{sized}."
        )
    return tree.n - 1 - most.searchsorted(counts)
