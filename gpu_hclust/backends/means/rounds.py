"""Ward and average linkage in rounds, each of which merges many mutually nearest pairs.

Under these rules no merge brings a union nearer to a third cluster than one of its parts was. So
mutually nearest pairs may merge in any order, and a cluster's nearest stays so until either merges.

The means, and all work on them, belong to a `Searcher`. A round calls each of its methods at most
once, and passes one or two numbers per cluster in question.
"""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from ..._progress import Report, stage
from ...kernels.cpu.means.clusters import NOBODY
from ...kernels.cpu.means.pairing import Ledger, make_ledger, match, settle
from .start import Merges

#: For each query: its nearest cluster, and the cost as `kernels.cpu.means.clusters` defines it.
Found = tuple[np.ndarray, np.ndarray]

_FIRST_SEARCH_SHARE = 0.5
_PATIENCE = 0.1  # the share of the chain's time that rounds may waste before it takes over
_URGENT_SHARE = 0.3  # of the live clusters, by cost


class Prices(NamedTuple):
    """Estimated seconds. They come from a formula, never a clock, so that runs repeat."""

    round: float
    recall: float  # for each query
    search: float  # for each query
    chain: float  # for each merge that `finish` makes


class Searcher(Protocol):
    """Holds the clusters. Their numbers are int32, and a union keeps the first of its pair."""

    def search(self, queries: np.ndarray, live: np.ndarray, report: Report) -> Found:
        """Each query's nearest among the `live` clusters, decided in float64. Both ascend."""

    def merge(self, pairs: np.ndarray) -> None:
        """Unite disjoint pairs, given as an array of shape (m, 2)."""

    def recall(self, queries: np.ndarray) -> Found:
        """Like `search`, but from what is cheap to know, such as the queries' shortlists.

        Where that does not settle it, the answer is `NOBODY` and a lower bound on the cost.
        """

    def prices(self, live: int) -> Prices:
        """What each step costs while so many clusters are live."""

    def finish(self, live: np.ndarray, report: Report) -> Merges:
        """All remaining merges, by a method that needs O(n) searches on any data."""


def merges(searcher: Searcher, n: int, report: Report) -> Merges:
    """The pairs and the costs of all merges among n clusters, each after those that it needs."""
    pairs, costs = np.empty((n - 1, 2), np.int32), np.empty(n - 1)
    ledger, live, spare = make_ledger(n), np.arange(n, dtype=np.int32), np.empty(n + 1, np.int32)
    wasted, progress = 0.0, stage(report, 0, _FIRST_SEARCH_SHARE)
    while len(live) > 1:
        done, prices = n - len(live), searcher.prices(len(live))
        if wasted + prices.round > _PATIENCE * prices.chain * len(live):
            rest = stage(report, _share(len(live), n) if done else 0.0, 1)
            pairs[done:], costs[done:] = searcher.finish(live, rest)
            break
        if len(queries := _worth_searching(ledger, live)):
            ledger.nearest[queries], ledger.costs[queries] = searcher.search(
                queries, live, progress
            )
        count = match(ledger, live, pairs[done:], costs[done:])
        stale = spare[: settle(ledger, live, spare)]
        live = live[: len(live) - count]
        if count and len(live) > 1:
            searcher.merge(pairs[done : done + count])
            ledger.nearest[stale], ledger.costs[stale] = searcher.recall(stale)
        spent = prices.round + prices.search * len(queries) + prices.recall * len(stale)
        wasted = max(0.0, wasted + spent - prices.chain * count)
        progress = stage(report, _share(len(live), n), _share(len(live), n))
        progress(0)
    return pairs, costs


def _share(live: int, n: int) -> float:
    return 1 - (1 - _FIRST_SEARCH_SHARE) * (live / n) ** 2


def _worth_searching(ledger: Ledger, live: np.ndarray) -> np.ndarray:
    """Of the clusters whose nearest is unknown, those likely to merge soon.

    The others wait, because a later search meets fewer clusters and its answer lasts longer.
    """
    nearest = ledger.nearest[live]
    unknown = live[nearest == NOBODY]
    if len(unknown) in (0, len(live)):
        return unknown
    costs = ledger.costs[live]
    low = np.partition(costs, int(len(live) * _URGENT_SHARE))[int(len(live) * _URGENT_SHARE)]
    return unknown[ledger.costs[unknown] <= low]
