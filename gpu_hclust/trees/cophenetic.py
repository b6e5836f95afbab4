"""The height at which each pair of leaves first meets."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays import as_array, to_host
from .._planning import require_host_memory
from .scipy_parts import scipy_part
from .tree import Tree, check_tree

_SMALL = 1200  # up to here, the result stays in the cache and SciPy's scattered writes are cheap
_CELLS_PER_BLOCK = 1 << 15


def cophenet(Z: Any, Y: Any = None) -> Any:
    """SciPy's `cophenet`: the condensed cophenetic distances d, or `(c, d)` if `Y` is given.

    c is the correlation of d with the condensed distances `Y`.

    Examples
    --------
    >>> cophenet([[0, 1, 1.0, 2], [2, 3, 2.5, 3]])
    array([1. , 2.5, 2.5])
    """
    tree = check_tree(Z)
    pairs = tree.n * (tree.n - 1) // 2
    if Y is not None and (Y := to_host(as_array(Y))).shape != (pairs,):
        raise ValueError(
            f"Y must hold the {pairs:,} condensed distances of {tree.n:,} rows, but has shape "
            f"{Y.shape}."
        )
    require_host_memory(8 * pairs, f"cophenet of {tree.n:,} rows", "Use fewer rows.")
    distances = np.empty(pairs)
    if tree.n <= _SMALL:
        scipy_part("_hierarchy").cophenetic_distances(tree.Z, distances, tree.n)
    else:
        _fill(tree, distances)
    return distances if Y is None else (_correlation(Y, distances), distances)


def _fill(tree: Tree, out: np.ndarray) -> None:
    """Visit the leaves from left to right, keeping each position's height from the current one.

    Stepping into one child changes only the heights of the other child's leaves.
    """
    n, parents = tree.n, tree.parents.tolist()
    starts, stops = tree.starts.tolist(), (tree.starts + tree.sizes).tolist()
    heights, positions, row = tree.heights.tolist(), tree.starts[:n], np.empty(n)
    for node in np.lexsort((-tree.sizes, tree.starts))[1:].tolist():
        parent = parents[node]
        if starts[node] == starts[parent]:
            row[stops[node] : stops[parent]] = heights[parent]
        else:
            row[starts[parent] : starts[node]] = heights[parent]
        if node < n:
            offset = node * n - node * (node + 1) // 2
            # In its default mode, take would write through a buffer.
            row.take(positions[node + 1 :], out=out[offset : offset + n - node - 1], mode="wrap")


def _correlation(y: np.ndarray, z: np.ndarray) -> Any:
    y_mean, z_mean = y.mean(), z.mean()

    def moments(block: slice) -> tuple[Any, ...]:
        dy, dz = y[block] - y_mean, z[block] - z_mean
        return (dy * dz).sum(), (dy * dy).sum(), (dz * dz).sum()

    covariance, y_spread, z_spread = _pairwise_sums(moments, 0, len(y))
    return covariance / np.sqrt(y_spread * z_spread)


def _pairwise_sums(sums: Callable[[slice], tuple[Any, ...]], start: int, stop: int) -> tuple:
    """Split where NumPy's own sum does, which keeps SciPy's bits without its five temporaries."""
    if stop - start <= _CELLS_PER_BLOCK:
        return sums(slice(start, stop))
    middle = start + (stop - start) // 16 * 8
    halves = _pairwise_sums(sums, start, middle), _pairwise_sums(sums, middle, stop)
    return tuple(a + b for a, b in zip(*halves, strict=True))
