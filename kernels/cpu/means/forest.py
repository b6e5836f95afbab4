"""The bookkeeping of a round of Borůvka's algorithm. It runs on the host for every backend."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..jit import inline, kernel
from ..union import find
from .clusters import NOBODY, unsigned
from .shortlists import Shortlists, clear


class Forest(NamedTuple):
    # By point:
    labels: np.ndarray  # its tree, numbered from 0
    floors: np.ndarray  # no point of another tree costs less
    # By tree:
    sizes: np.ndarray
    least: np.ndarray  # the cost of the cheapest known edge out of it
    edges: np.ndarray  # that edge's inner and outer point
    parent: np.ndarray
    #: A factor and a term, for how far past a tree's cheapest edge its searches go.
    slack: tuple[float, float]


def make_forest(n: int, slack: tuple[float, float] = (1.0, 0.0)) -> Forest:
    labels, sizes = np.arange(n, dtype=np.int32), np.ones(n, np.int32)
    edges, floors = np.empty((n, 2), np.int32), np.full(n, -math.inf)  # a cost may be negative
    return Forest(labels, floors, sizes, np.full(n, math.inf), edges, labels.copy(), slack)


@inline
def reach(forest: Forest, tree: int) -> float:
    return forest.least[unsigned(tree)] * forest.slack[0] + forest.slack[1]


@kernel
def nominate(forest: Forest, lists: Shortlists, points: np.ndarray) -> int:
    """Lower each tree's cheapest edge by its points' lists, which hold exact keys.

    Squeeze out of `points` those whose lists lie within their own trees, and count the rest.
    """
    labels, kept = forest.labels, 0
    for point in points:
        i = unsigned(point)
        tree, points[kept] = unsigned(labels[i]), point
        kept += 1
        if forest.floors[i] >= forest.least[tree]:
            continue
        for place in range(lists.ids.shape[1]):
            j = lists.ids[i, place]
            if j == NOBODY or labels[unsigned(j)] != labels[i]:
                break
        # The place at which the loop gave up holds the radius.
        forest.floors[i] = key = lists.keys[i, place]
        if j == NOBODY or labels[unsigned(j)] == labels[i]:
            kept -= 1
        elif key < forest.least[tree]:
            forest.least[tree], forest.edges[tree, 0], forest.edges[tree, 1] = key, point, j
    return kept


@kernel
def doubt(forest: Forest, lists: Shortlists, step: int, queries: np.ndarray) -> int:
    """Of every `step`-th point, list and count those that may yet beat their tree's edge.

    Their lists are cleared for a search that goes no further than that tree's reach.
    """
    count = 0
    for i in range(unsigned(0), unsigned(len(forest.labels)), unsigned(step)):
        if forest.floors[i] < forest.least[unsigned(forest.labels[i])]:
            clear(lists, i, reach(forest, forest.labels[i]))
            queries[count] = i
            count += 1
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
        labels[i] = parent[unsigned(labels[i])]
    for tree in range(fresh):
        parent[tree], forest.least[tree] = tree, math.inf
    return count
