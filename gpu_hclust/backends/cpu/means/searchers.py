"""The CPU's two implementations of `rounds.Searcher`."""

from __future__ import annotations

import math

import numpy as np

from ...._progress import Report
from ....kernels.cpu.means import shortlists
from ....kernels.cpu.means.clusters import unite_all
from ....kernels.cpu.means.shortlists import Shortlists, make_lists
from ...means.rounds import Found, Prices
from ...means.start import Merges
from . import walking
from .prices import exact_seconds, pair_seconds, row_seconds
from .spaces import Products, Tree, in_pieces


class _Searcher:
    def __init__(self, space: Tree | Products, list_length: int) -> None:
        self._space, self._clusters, self._workers = space, space.clusters, space.workers
        self._live, self._d = space.clusters.means.shape
        self._lists = make_lists(self._live, list_length)

    def merge(self, pairs: np.ndarray) -> None:
        def unite(piece: slice) -> None:
            unite_all(self._clusters, pairs[piece])

        in_pieces(self._workers, unite, len(pairs), 2 * exact_seconds(self._d))
        self._live -= len(pairs)
        self._space.update(pairs.ravel(), self._live)

    def finish(self, live: np.ndarray, report: Report) -> Merges:
        return walking.by_chain(self._space, len(live), report)

    def _fill(self, queries: np.ndarray, report: Report) -> Found:
        shortlists.clear_all(self._lists, queries, np.full(len(queries), math.inf))
        self._space.fill(queries, self._lists, report)
        return self._lists.ids[queries, 0], self._lists.keys[queries, 0]


class TreeSearcher(_Searcher):
    """A search of the tree is so cheap that no list is worth keeping."""

    def __init__(self, tree: Tree) -> None:
        super().__init__(tree, 1)
        self._seconds = tree.seconds

    def search(self, queries: np.ndarray, live: np.ndarray, report: Report) -> Found:
        return self._fill(queries, report)

    def recall(self, queries: np.ndarray) -> Found:
        return self._fill(queries, id)

    def prices(self, live: int) -> Prices:
        search = self._seconds / 4  # unlike the chain's, these run on several cores
        return Prices(1e-4 + 1e-8 * live, search, search, 3 * self._seconds + 2e-7)


class ListSearcher(_Searcher):
    """Keeps the lists that a search by products leaves, and carries them through merges."""

    def __init__(self, products: Products) -> None:
        super().__init__(products, products.list_length)
        self._least_size = float(products.clusters.sizes.min())
        self._list_seconds = 3e-7 + 3 * exact_seconds(self._d)

    def search(self, queries: np.ndarray, live: np.ndarray, report: Report) -> Found:
        return self._fill(queries, report)

    def merge(self, pairs: np.ndarray) -> None:
        def combine(piece: slice) -> None:
            spare = make_lists(2, self._lists.ids.shape[1])
            shortlists.combine(self._clusters, self._lists, pairs[piece], spare, self._least_size)

        in_pieces(self._workers, combine, len(pairs), self._list_seconds)
        super().merge(pairs)

    def recall(self, queries: np.ndarray) -> Found:
        def work(piece: slice) -> None:
            spare, out = (
                make_lists(1, self._lists.ids.shape[1]),
                Shortlists(ids[piece], keys[piece]),
            )
            shortlists.recall(self._clusters, self._lists, queries[piece], spare, out)

        ids, keys = make_lists(len(queries), 1)
        in_pieces(self._workers, work, len(queries), self._list_seconds)
        return ids[:, 0], keys[:, 0]

    def prices(self, live: int) -> Prices:
        search, lone = live * pair_seconds(self._d), live * row_seconds(self._d) + 5e-7
        return Prices(6e-4 + 3e-8 * live + 2 * lone, self._list_seconds, search, 2.5 * lone)
