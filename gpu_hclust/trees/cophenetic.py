"""The height at which each pair of leaves first meets."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays import as_array, to_host
from .._planning import require_host_memory
from ..backends.cpu.workers import Workers
from ..kernels.cpu.tiered import Payoff
from .scipy_parts import scipy_part
from .tree import Tree, check_tree

_SMALL = 400  # up to here, the result stays in the cache and SciPy's scattered writes are cheap
_PAIRS_PER_STEP = 50  # of SciPy's, in the time of one interpreted step
_LEAVES_PER_PART = 200  # each row may be the first to touch a huge page, and Ctrl-C must not wait
_ONE_PART = 1200  # up to here, a second thread would start too late to help
_CELLS_PER_BLOCK = 1 << 15

_payoff = Payoff()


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
    if tree.n <= _SMALL or not _payoff.reached(pairs / _PAIRS_PER_STEP):
        scipy_part("_hierarchy").cophenetic_distances(tree.Z, distances, tree.n)
    else:
        _fill(tree, distances)
    return distances if Y is None else (_correlation(Y, distances), distances)


def _fill(tree: Tree, out: np.ndarray) -> None:
    from ..kernels.cpu.cophenetic import fill_rows

    n, starts, stops = tree.n, tree.starts, tree.starts + tree.sizes
    nodes = np.lexsort((-tree.sizes, starts))[1:]  # parents first, and left before right
    merges = tree.parents[nodes] - n
    siblings = tree.left[merges] + tree.right[merges] - nodes
    steps, heights = np.column_stack([nodes, starts[siblings], stops[siblings]]), tree.Z[merges, 2]
    positions, lows, highs = starts[:n].astype(np.uint32), starts[nodes], stops[nodes]
    step = n if n <= _ONE_PART else _LEAVES_PER_PART

    def fill(first: int) -> None:
        on_the_way = (highs > first) & (lows < first + step)
        fill_rows(steps[on_the_way], heights[on_the_way], positions, np.empty(n), out)

    with Workers() as workers:
        workers.each(fill, range(0, n, step))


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
