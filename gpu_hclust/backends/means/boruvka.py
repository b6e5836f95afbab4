"""Single linkage by Borůvka's algorithm: in each round, every tree takes its cheapest edge.

Most edges come from the points' shortlists. A point is searched again only once its whole list
lies within its own tree, and then only if it could still beat that tree's cheapest known edge.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from ..._progress import Report, stage
from ...kernels.cpu.means.forest import Forest, doubt, join, make_forest, nominate
from ...kernels.cpu.means.shortlists import Shortlists, make_lists
from .start import Merges

_FIRST_SEARCH_SHARE = 0.6
_SCOUTS = 32  # in large trees one point in so many goes first, to give the others a tight limit


class Searcher(Protocol):
    #: How many neighbours are worth listing.
    list_length: int

    def fill(
        self, queries: np.ndarray, lists: Shortlists, report: Report, labels: np.ndarray
    ) -> None:
        """Fill the queries' lists with their nearest points of other labels, under exact keys.

        A list arrives empty, and its radius is the limit of the search. It may stay empty only if
        no point costs less than that, or than what another query of the same label found.
        """


def merges(searcher: Searcher, n: int, report: Report) -> Merges:
    """The edges of a minimum spanning tree of n points, and their costs."""
    return grow(make_forest(n), searcher, report)


def grow(
    forest: Forest,
    searcher: Searcher,
    report: Report,
    inspect: Callable[[Shortlists, Report], None] | None = None,
) -> Merges:
    """`inspect` sees each round once every tree's cheapest edge is known."""
    n = len(forest.labels)
    pairs, costs = np.empty((n - 1, 2), np.int32), np.empty(n - 1)
    lists = make_lists(n, searcher.list_length)
    # The first `listed` of `points` are those whose lists may still reach into another tree.
    points, listed, trees = np.empty(n, np.int32), 0, n
    while trees > 1:
        # The largest tree sits out: it would cost the most, and the others will find it.
        idle = int(forest.sizes[:trees].argmax())
        forest.least[idle] = -math.inf
        listed = nominate(forest, lists, points[:listed])
        progress = stage(report, _share(trees, n), _share(trees // 2, n))
        for step in (_SCOUTS, 1) if n > _SCOUTS**2 * trees else (1,):
            queries = points[listed:][: doubt(forest, lists, step, points[listed:])]
            if len(queries):
                searcher.fill(queries, lists, stage(progress, 0, 1 / step), forest.labels)
                listed += nominate(forest, lists, queries)
        if inspect:
            inspect(lists, stage(progress, 1, 1))
        trees -= join(forest, trees, idle, pairs[n - trees :], costs[n - trees :])
    return pairs, costs


def _share(trees: int, n: int) -> float:
    return 1 - (1 - _FIRST_SEARCH_SHARE) * math.log(trees, n) if trees < n else 0.0
