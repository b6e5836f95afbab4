"""Union-find, and the labelling of raw merges with it."""

from __future__ import annotations

import numpy as np

from .jit import helper, inline, kernel


@inline
def find(parent: np.ndarray, node: int) -> int:
    """The root above `node`, halving the path on the way."""
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


def label(
    pairs: np.ndarray, heights: np.ndarray, order: np.ndarray, sided: bool = False
) -> np.ndarray:
    """Z from merges taken in `order`, each given as one input row from either cluster."""
    Z = np.empty((len(order), 4))
    _label(pairs, heights, order, np.arange(2 * len(order) + 1, dtype=np.uint32), Z, sided)
    return Z


@helper
def write_labels(
    pairs: np.ndarray,
    heights: np.ndarray,
    order: np.ndarray,
    parent: np.ndarray,
    Z: np.ndarray,
    sided: bool,
) -> None:
    n = len(order) + 1
    for k in range(n - 1):
        merge = order[k]
        a, b = find(parent, pairs[merge, 0]), find(parent, pairs[merge, 1])
        parent[a] = parent[b] = n + k
        Z[k, 0], Z[k, 1] = (a, b) if sided else (min(a, b), max(a, b))
        Z[k, 2] = heights[merge]
        # Sizes are counted here because rounding can sort a parent before its child.
        Z[k, 3] = (1.0 if a < n else Z[a - n, 3]) + (1.0 if b < n else Z[b - n, 3])


_label = kernel(write_labels)
