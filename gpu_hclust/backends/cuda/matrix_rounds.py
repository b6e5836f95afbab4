"""Rounds of mutual merges on the device's matrix: complete, average, weighted and Ward linkage."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..._job import Job
from ..._progress import Report
from ...kernels.cpu.means.clusters import NOBODY, lift_parents
from ...kernels.faults import NonFiniteDistance
from ..means import rounds
from . import engines, prices
from .driver import Buffer, Device
from .engines import Merges
from .launches import covering, is_narrow, kernel

_THREADS = 128
# A column is cut into parts, so that even a few queries keep the card busy.
_PARTS_PER_ROW, _MOST_PARTS = 8, 256


def merges(device: Device, job: Job, matrix: Buffer, report: Report) -> Merges:
    """Overwrites the condensed matrix."""
    pairs, heights = rounds.merges(MatrixSearcher(device, job, matrix), job.n, report)
    lift_parents(pairs, heights, np.full(job.n, -math.inf))
    return pairs, heights


class MatrixSearcher:
    """A `rounds.Searcher` whose costs are the distances themselves."""

    def __init__(self, device: Device, job: Job, matrix: Buffer) -> None:
        assert job.method
        n = job.n
        self._device, self._method, self._matrix, self._n = device, job.method, matrix, n
        self._forest = engines.Forest(device, n, job.weights)
        if job.weights is not None:
            self._forest.weigh(matrix, job.method)
        self._numbers, self._floors = np.arange(n, dtype=np.int32), np.empty(n)
        self._live = self._all_live = device.upload(self._numbers)
        self._ids, self._neighbors = device.empty(n, np.int32), device.empty(n, np.int32)
        self._partners, self._costs = device.zeros(n, np.int32), device.empty(n, float)
        self._partial = self._forest.records(_PARTS_PER_ROW)

    def search(self, queries: np.ndarray, live: np.ndarray, report: Report) -> rounds.Found:
        device, count = self._device, len(queries)
        ids = device.upload(queries, self._ids)
        parts = min(_MOST_PARTS, _PARTS_PER_ROW * self._n // count, covering(self._live.size, 32))
        shared = self._matrix, self._n, self._live, self._live.size, ids
        grid = covering(count, _THREADS), parts
        self._launch("search_columns", grid, *shared, count, self._partial)
        found = self._neighbors.part(0, count), self._costs.part(0, count)
        self._launch(
            "search_rows", (count,), *shared, self._partial, parts, self._forest.clusters, *found
        )
        neighbors, costs = map(device.download, found)
        if costs[worst := costs.argmin()] == -math.inf:
            raise NonFiniteDistance(queries[worst], neighbors[worst])
        self._floors[queries] = costs
        return neighbors, costs

    def recall(self, queries: np.ndarray) -> rounds.Found:
        """No merge lowers a cost. Putting off the search saves a quarter of the reads."""
        return np.full(len(queries), NOBODY), self._floors[queries]

    def merge(self, pairs: np.ndarray) -> None:
        device, forest, count = self._device, self._forest, len(pairs)
        self._numbers = np.delete(self._numbers, np.searchsorted(self._numbers, pairs[:, 1]))
        live = self._live = device.upload(self._numbers, self._all_live)
        sides = device.upload(pairs[pairs[:, 0].argsort()].T.copy(), self._ids)
        kept, gone, each = sides.part(0, count), sides.part(count), (covering(count, _THREADS),)
        matrix, notes = (self._matrix, self._n), (self._partners, self._costs)
        self._launch("open_pairs", each, *matrix, kept, gone, count, *notes)
        self._launch(
            "update_unions",
            (live.size,),
            *matrix,
            live,
            live.size,
            kept,
            count,
            *notes,
            forest.sizes,
        )
        self._launch(
            "close_pairs", each, kept, gone, count, self._partners, forest.sizes, forest.clusters
        )

    def prices(self, live: int) -> rounds.Prices:
        row = prices.ENTRY_SECONDS * live
        return rounds.Prices(prices.round_seconds(live), 0.0, row, prices.MERGE_SECONDS["chain"])

    def finish(self, live: np.ndarray, report: Report) -> Merges:
        self.search(live, live, report)  # fills the chain's caches
        done = self._n - len(live)
        self._forest.count_as_done(done)
        pairs, heights = engines.chain(self._forest, self._matrix, self._method, report)
        return pairs[done:, ::-1], heights[done:]  # the chain's union keeps the second of its pair

    def _launch(self, name: str, grid: tuple[int, ...], *arguments: Any) -> None:
        step = kernel(self._device, "rounds.cu", name, self._method, narrow=is_narrow(self._matrix))
        self._device.launch(step, grid, _THREADS, *arguments)
