"""Single linkage by Borůvka's algorithm: in each round, every tree takes its cheapest edge.

Most edges come from the points' shortlists. A point is searched again only once its whole list
lies within its own tree, and then only if it could still beat that tree's cheapest known edge.
"""

from __future__ import annotations

import math
from typing import Protocol

import numpy as np

from ..._progress import Report, stage
from ...kernels.cpu.means.forest import Forest, join, make_forest, nominate
from ...kernels.cpu.means.shortlists import Shortlists, clear_all, make_lists
from .start import Merges

_FIRST_SEARCH_SHARE = 0.6
_SCOUTS = 64  # one doubt in so many is searched first, to give the others a tight limit


class Searcher(Protocol):
    #: How many neighbours are worth listing.
    list_length: int

    def relabel(self, labels: np.ndarray) -> None:
        """Take note of each point's tree."""

    def fill(self, queries: np.ndarray, lists: Shortlists, report: Report) -> None:
        """Fill the queries' lists with their nearest points in other trees, under exact keys.

        A list arrives empty, and its radius is the limit of the search. It may stay empty only if
        no point costs less than that.
        """


def merges(searcher: Searcher, n: int, report: Report) -> Merges:
    """The edges of a minimum spanning tree of n points, and their costs."""
    pairs, costs = np.empty((n - 1, 2), np.int32), np.empty(n - 1)
    forest, lists = make_forest(n), make_lists(n, searcher.list_length)
    points, spare, trees = np.arange(n, dtype=np.int32), np.empty(n, np.int32), n
    while trees > 1:
        # The largest tree sits out: it would cost the most, and the others will find it.
        idle = int(forest.sizes[:trees].argmax()) if trees < n else -1
        if idle >= 0:
            forest.least[idle] = -math.inf
        doubts = spare[: nominate(forest, lists, points, spare)] if trees < n else points
        searcher.relabel(forest.labels)
        progress = stage(report, _share(trees, n), _share(trees // 2, n))
        if trees < n and len(doubts) > _SCOUTS * trees:
            _search(searcher, forest, lists, doubts[::_SCOUTS], stage(progress, 0, 0))
            doubts = np.delete(doubts, np.s_[::_SCOUTS])
        _search(searcher, forest, lists, doubts, progress)
        trees -= join(forest, trees, idle, pairs[n - trees :], costs[n - trees :])
    return pairs, costs


def _search(
    searcher: Searcher, forest: Forest, lists: Shortlists, doubts: np.ndarray, report: Report
) -> None:
    limits = forest.least[forest.labels[doubts]]
    open_ = forest.floors[doubts] < limits
    if len(queries := doubts[open_]):
        clear_all(lists, queries, limits[open_])
        searcher.fill(queries, lists, report)
        nominate(forest, lists, queries, np.empty_like(queries))


def _share(trees: int, n: int) -> float:
    return 1 - (1 - _FIRST_SEARCH_SHARE) * math.log(trees, n) if trees < n else 0.0
