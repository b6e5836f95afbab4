"""The bookkeeping of a round of Borůvka's algorithm. It runs on the host for every backend."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..jit import kernel
from ..union import find
from .clusters import NOBODY
from .shortlists import Shortlists, radius


class Forest(NamedTuple):
    # By point:
    labels: np.ndarray  # its tree, numbered from 0
    floors: np.ndarray  # no point of another tree costs less
    # By tree:
    sizes: np.ndarray
    least: np.ndarray  # the cost of the cheapest known edge out of it
    edges: np.ndarray  # that edge's inner and outer point
    parent: np.ndarray


def make_forest(n: int) -> Forest:
    labels, sizes = np.arange(n, dtype=np.int32), np.ones(n, np.int32)
    edges = np.empty((n, 2), np.int32)
    return Forest(labels, np.zeros(n), sizes, np.full(n, math.inf), edges, labels.copy())


@kernel
def nominate(forest: Forest, lists: Shortlists, points: np.ndarray, doubts: np.ndarray) -> int:
    """Lower each tree's cheapest edge by its points' lists, which hold exact keys.

    List and count the points that may still have a cheaper one outside their lists.
    """
    labels, count = forest.labels, 0
    for i in points:
        tree = labels[i]
        if forest.floors[i] >= forest.least[tree]:
            continue
        for place in range(lists.ids.shape[1]):
            j = lists.ids[i, place]
            if j == NOBODY or labels[j] != tree:
                break
        known = j != NOBODY and labels[j] != tree
        forest.floors[i] = key = lists.keys[i, place] if known else radius(lists, i)
        if not known:
            doubts[count] = i
            count += 1
        elif key < forest.least[tree]:
            forest.least[tree], forest.edges[tree, 0], forest.edges[tree, 1] = key, i, j
    return count


@kernel
def join(forest: Forest, trees: int, idle: int, pairs: np.ndarray, costs: np.ndarray) -> int:
    """Add the cheapest edge of each tree but `idle`, renumber the trees, and count the edges."""
    labels, parent, count = forest.labels, forest.parent, 0
    for tree in range(trees):
        if tree == idle:
            continue
        inner, outer = forest.edges[tree, 0], forest.edges[tree, 1]
        a, b = find(parent, tree), find(parent, labels[outer])
        if a != b:  # the edges of a cycle tie, so any one of them may go
            parent[max(a, b)] = min(a, b)
            pairs[count, 0], pairs[count, 1], costs[count] = inner, outer, forest.least[tree]
            count += 1
    # A parent precedes its children, so one pass turns `parent` into the new numbers.
    fresh = 0
    for tree in range(trees):
        size = forest.sizes[tree]
        if parent[tree] == tree:
            parent[tree], forest.sizes[fresh] = fresh, size
            fresh += 1
        else:
            parent[tree] = parent[parent[tree]]
            forest.sizes[parent[tree]] += size
    for i in range(len(labels)):
        labels[i] = parent[labels[i]]
    for tree in range(fresh):
        parent[tree], forest.least[tree] = tree, math.inf
    return count
