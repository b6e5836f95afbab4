"""Single passes over a checked tree, whose node n + k joins `left[k]` and `right[k]`."""

from __future__ import annotations

import numpy as np

from .tiered import Tiered


@Tiered
def max_upwards(left: np.ndarray, right: np.ndarray, values: np.ndarray) -> None:
    n = len(left) + 1
    for k in range(n - 1):
        values[n + k] = max(values[n + k], values[left[k]], values[right[k]])


@Tiered
def sum_upwards(left: np.ndarray, right: np.ndarray, values: np.ndarray) -> None:
    n = len(left) + 1
    for k in range(n - 1):
        values[n + k] += values[left[k]] + values[right[k]]


@Tiered
def sum_downwards(left: np.ndarray, right: np.ndarray, values: np.ndarray) -> None:
    n = len(left) + 1
    for k in range(n - 2, -1, -1):
        values[left[k]] += values[n + k]
        values[right[k]] += values[n + k]


@Tiered
def number_clusters(lasts: np.ndarray, leaders: np.ndarray, merges: int, out: np.ndarray) -> None:
    """Leaf i is its cluster's first for `lasts[i]` merges, then follows `leaders[i] < i`."""
    count = 0
    for i in range(len(lasts)):
        if merges <= lasts[i]:
            out[i] = count
            count += 1
        else:
            out[i] = out[leaders[i]]
