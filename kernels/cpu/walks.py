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
def find_leaders(
    left: np.ndarray, right: np.ndarray, firsts: np.ndarray, followers: np.ndarray
) -> None:
    """By node, its lowest leaf; by merge, the leaf that stops being its cluster's lowest."""
    n = len(left) + 1
    for k in range(n - 1):
        a, b = firsts[left[k]], firsts[right[k]]
        firsts[n + k], followers[k] = (a, b) if a < b else (b, a)


@Tiered
def number_clusters(
    out: np.ndarray, lasts: np.ndarray, leaders: np.ndarray, merges: np.ndarray
) -> None:
    """A run of labels for each count of merges.

    Leaf i is its cluster's first for `lasts[i]` merges, then follows `leaders[i] < i`.
    """
    n = len(lasts)
    for cut in range(len(merges)):
        labels, made, count = out[cut * n : (cut + 1) * n], merges[cut], 0
        for i in range(n):
            if made <= lasts[i]:
                labels[i] = count
                count += 1
            else:
                labels[i] = labels[leaders[i]]
