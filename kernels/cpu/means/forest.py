"""The bookkeeping of a round of Borůvka's algorithm. It runs on the host for every backend."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..jit import inline, kernel
from ..machine import load_acquire, shifted, store_release, swap_if
from ..union import find
from .clusters import NOBODY, unsigned
from .shortlists import Shortlists, clear

_LOCKED = -1  # the bits of a NaN, which stands in `least` while a thread writes the edge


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
    Threads may do so at once for different points.
    """
    labels, kept = forest.labels, 0
    for point in points:
        i = unsigned(point)
        tree, points[kept] = unsigned(labels[i]), point
        kept += 1
        if _loses(forest, tree, forest.floors[i], point, load_acquire(_cell(forest, tree))):
            continue
        for place in range(lists.ids.shape[1]):
            j = lists.ids[i, place]
            if j == NOBODY or labels[unsigned(j)] != labels[i]:
                break
        # The place at which the loop gave up holds the radius.
        forest.floors[i] = key = lists.keys[i, place]
        if j == NOBODY or labels[unsigned(j)] == labels[i]:
            kept -= 1
        else:
            _propose(forest, tree, key, point, j)
    return kept


@inline
def _loses(forest: Forest, tree: int, key: float, point: int, word: int) -> bool:
    """Whether an edge loses to the tree's, whose cost has the bits `word`.

    Ties go to the lowest point, so that the order of the threads does not matter.
    """
    least: Any = np.int64(word).view(np.float64)
    return key > least or (key == least and point >= forest.edges[tree, 0])


@inline
def _propose(forest: Forest, tree: int, key: float, inner: int, outer: int) -> None:
    cell = _cell(forest, tree)
    while True:
        word = load_acquire(cell)
        if _loses(forest, tree, key, inner, word):
            return
        if word != _LOCKED and swap_if(cell, word, _LOCKED):
            break
    if not _loses(forest, tree, key, inner, word):  # a tie may have come in meanwhile
        forest.edges[tree, 0], forest.edges[tree, 1] = inner, outer
        word = np.float64(key).view(np.int64)
    store_release(cell, word)


@inline
def _cell(forest: Forest, tree: int) -> Any:
    return shifted(forest.least.view(np.int64), tree)


@kernel
def doubt(
    forest: Forest, lists: Shortlists, span: tuple[int, int, int], queries: np.ndarray
) -> int:
    """Of the points in `range(*span)`, list and count those that may yet beat their tree's edge.

    Their lists are cleared for a search that goes no further than that tree's reach.
    """
    count = 0
    for i in range(unsigned(span[0]), unsigned(span[1]), unsigned(span[2])):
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
    for tree in range(unsigned(0), unsigned(trees)):
        size, above = forest.sizes[tree], unsigned(parent[tree])
        forest.sizes[tree], parent[tree] = 0, fresh  # which stands only for a root
        parent[tree] = parent[above]
        forest.sizes[unsigned(parent[tree])] += size
        fresh += above == tree
    for i in range(len(labels)):
        labels[i] = parent[unsigned(labels[i])]
    for tree in range(fresh):
        parent[tree], forest.least[tree] = tree, math.inf
    return count
