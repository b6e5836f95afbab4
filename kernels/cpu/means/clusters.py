"""Clusters as mean vectors, and the one formula for what merging two of them costs.

    cost(i, j) = |means[i] - means[j]|² / (give[i] + give[j]) + (spread[i] + spread[j])

Under Ward's rule `give` is 1/(2·size), and the cost is the squared height. Otherwise it is 1/2.
Under the average rule `spread` is the members' mean squared distance from their mean, and the
cost is the mean squared distance between the two clusters' members. Otherwise it is 0.
No term is negative, so nothing cancels.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..jit import inline, kernel
from ..vector import LANES, load, multiply_add, total, zeros_like

WARD, AVERAGE, CENTROID, MEDIAN, SINGLE = range(5)
RULES = {"ward": WARD, "average": AVERAGE, "centroid": CENTROID, "median": MEDIAN, "single": SINGLE}
NOBODY = -1
#: Casts of an index. One type spares a second compile; unsigned spares the test for negatives.
signed: Any = np.intp
unsigned: Any = np.uintp


class Clusters(NamedTuple):
    """A union keeps the number of the first of its two clusters."""

    rule: int
    means: np.ndarray
    sizes: np.ndarray
    give: np.ndarray
    spread: np.ndarray
    parent: np.ndarray  # a union-find forest whose roots are the live clusters


def singletons(rule: int, points: np.ndarray, sizes: np.ndarray) -> Clusters:
    n = len(points)
    give = 0.5 / sizes if rule == WARD else np.full(n, 0.5)
    return Clusters(rule, points, sizes, give, np.zeros(n), np.arange(n, dtype=np.int32))


def roots(clusters: Clusters) -> np.ndarray:
    numbers = np.arange(len(clusters.parent), dtype=np.int32)
    return numbers[clusters.parent == numbers]


@inline
def squared_gap(means: np.ndarray, i: int, j: int) -> float:
    d = means.shape[1]
    whole, squares = d - d % LANES, 0.0
    if whole:
        sums = zeros_like(means)
        for k in range(0, whole, LANES):
            gaps = load(means, i * d + k) - load(means, j * d + k)
            sums = multiply_add(gaps, gaps, sums)
        squares = total(sums)
    for k in range(whole, d):
        gap = means[i, k] - means[j, k]
        squares += gap * gap
    return squares


@inline
def cost(c: Clusters, i: int, j: int) -> float:
    return squared_gap(c.means, i, j) / (c.give[i] + c.give[j]) + (c.spread[i] + c.spread[j])


@inline
def unite(c: Clusters, a: int, b: int) -> None:
    size = c.sizes[a] + c.sizes[b]
    share_a, share_b = (0.5, 0.5) if c.rule == MEDIAN else (c.sizes[a] / size, c.sizes[b] / size)
    if c.rule == WARD:
        c.give[a] = 0.5 / size
    elif c.rule == AVERAGE:
        between = share_a * share_b * squared_gap(c.means, a, b)
        c.spread[a] = share_a * c.spread[a] + share_b * c.spread[b] + between
    # Stepping from the heavier mean keeps a light, distant cluster from costing it any digits.
    heavy, light, share = (a, b, share_b) if share_a >= share_b else (b, a, share_a)
    for k in range(c.means.shape[1]):
        c.means[a, k] = c.means[heavy, k] + share * (c.means[light, k] - c.means[heavy, k])
    c.sizes[a], c.parent[b] = size, a


@kernel
def unite_all(c: Clusters, pairs: np.ndarray) -> None:
    for k in range(len(pairs)):
        unite(c, pairs[k, 0], pairs[k, 1])


@kernel
def lift_parents(pairs: np.ndarray, costs: np.ndarray, formed: np.ndarray) -> None:
    """Undo any rounding that took a merge below an earlier one of its clusters."""
    for k in range(len(pairs)):
        a, b = pairs[k, 0], pairs[k, 1]
        costs[k] = formed[a] = max(costs[k], formed[a], formed[b])
