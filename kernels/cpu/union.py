"""Union-find, and the labelling of raw merges with it."""

from __future__ import annotations

from typing import Any

import numpy as np

from .jit import allocating, helper, inline, kernel
from .machine import shifted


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


@allocating
def write_tree(
    pairs: np.ndarray, heights: np.ndarray, by_height: bool, sided: bool, Z: np.ndarray
) -> None:
    """`label` for kernels, and for few merges. The heights' differences must be finite."""
    order, parent = np.empty(len(Z), np.intp), np.empty(2 * len(Z) + 1, np.intp)
    for k in range(len(order)):
        order[k] = k
    if by_height:
        _sort(shifted(heights, 0), shifted(order, 0), shifted(parent, 0), len(order))
    for k in range(len(parent)):
        parent[k] = k
    _write_labels(pairs, heights, order, parent, Z, sided)


@helper
def _sort(keys: Any, order: Any, spare: Any, count: int) -> None:
    """A stable sort: into buckets, then by insertion. At worst that is n², as the engines are."""
    low, scale = keys[0], 1e-300
    for k in range(count):
        low = min(low, keys[k])
    for k in range(count):
        scale += (keys[k] - low) / count
    buckets, ends = spare, shifted(spare, count)
    for k in range(count + 1):
        ends[k] = 0
    for k in range(count):
        buckets[k] = int(count * ((keys[k] - low) / (keys[k] - low + scale)))
        ends[buckets[k]] += 1
    for k in range(count):
        ends[k + 1] += ends[k]
    for k in range(count - 1, -1, -1):
        ends[buckets[k]] -= 1
        order[ends[buckets[k]]] = k
    for k in range(1, count):
        item, place = order[k], k
        while place and keys[order[place - 1]] > keys[item]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = item


@helper
def _write_labels(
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


_label = kernel(_write_labels)
