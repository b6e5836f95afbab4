"""Single linkage by Borůvka's algorithm: in each round, every tree takes its cheapest edge.

Most edges come from the points' shortlists. A point is searched again only once its whole list
lies within its own tree, and then only if it could still beat that tree's cheapest known edge.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from ..._progress import Report, stage
from ...kernels.cpu.means.forest import Forest, doubt, join, make_forest, nominate
from ...kernels.cpu.means.shortlists import Shortlists, make_lists
from .start import Merges

_FIRST_SEARCH_SHARE = 0.6
_PART = 1 << 15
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


#: Applies a function to every item, in any order or all at once.
Each = Callable[[Callable[[Any], object], list[Any]], object]


def _in_turn(work: Callable[[Any], object], items: list[Any]) -> None:
    for item in items:
        work(item)


def merges(searcher: Searcher, n: int, report: Report, each: Each = _in_turn) -> Merges:
    """The edges of a minimum spanning tree of n points, and their costs."""
    return grow(make_forest(n), searcher, report, each)


def grow(
    forest: Forest,
    searcher: Searcher,
    report: Report,
    each: Each,
    inspect: Callable[[Shortlists, Report], None] | None = None,
) -> Merges:
    """`inspect` sees each round once every tree's cheapest edge is known."""
    trees = n = len(forest.labels)
    pairs, costs = np.empty((n - 1, 2), np.int32), np.empty(n - 1)
    lists, points = make_lists(n, searcher.list_length), np.empty(n, np.int32)
    parts = [_Part(forest, lists, lo, points[lo : lo + _PART]) for lo in range(0, n, _PART)]
    each = each if len(parts) > 2 else _in_turn
    while trees > 1:
        # The largest tree sits out: it would cost the most, and the others will find it.
        idle = int(forest.sizes[:trees].argmax())
        forest.least[idle] = -math.inf
        each(_Part.nominate_listed, parts)
        progress = stage(report, _share(trees, n), _share(trees // 2, n))
        for step in (_SCOUTS, 1) if n > _SCOUTS**2 * trees else (1,):
            each(functools.partial(_Part.doubt, step=step), parts)
            if len(queries := np.concatenate([part.queries for part in parts])):
                searcher.fill(queries, lists, stage(progress, 0, 1 / step), forest.labels)
                each(_Part.nominate_queries, parts)
        if inspect:
            inspect(lists, stage(progress, 1, 1))
        trees -= join(forest, trees, idle, pairs[n - trees :], costs[n - trees :])
    return pairs, costs


class _Part:
    """A run of points, for one thread at a time."""

    def __init__(self, forest: Forest, lists: Shortlists, first: int, room: np.ndarray) -> None:
        self._state, self._span = (forest, lists), (first, first + len(room))
        # The room starts with the points whose lists may still reach into another tree.
        self._room, self._listed, self.queries = room, 0, room[:0]

    def nominate_listed(self) -> None:
        self._listed = nominate(*self._state, self._room[: self._listed])

    def doubt(self, step: int) -> None:
        rest = self._room[self._listed :]
        self.queries = rest[: doubt(*self._state, (*self._span, step), rest)]

    def nominate_queries(self) -> None:
        self._listed += nominate(*self._state, self.queries)


def _share(trees: int, n: int) -> float:
    return 1 - (1 - _FIRST_SEARCH_SHARE) * math.log(trees, n) if trees < n else 0.0
