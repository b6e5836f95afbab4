"""The engines on means, in O(n·d) memory. The means and their shortlists stay on the device."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..._job import Job
from ..._progress import Report, stage
from ...kernels.cpu.means.clusters import NOBODY, SINGLE
from ...kernels.cpu.means.shortlists import Shortlists
from ..means import boruvka, rounds
from ..means.start import Start, prepare
from . import engines, prices
from .driver import Buffer, Device
from .engines import Merges
from .launches import kernel
from .layout import FOUND_WIDTH, SHORTLIST_BYTES
from .listing import Found, launch_warps
from .tiles import EXACT, ROUGH, Precision, Tiles


def merges(device: Device, job: Job, report: Report) -> Merges:
    start = prepare(job)
    n = len(start.rows)
    if n == 1:
        return start.raw_merges(np.empty((0, 2), np.int32), np.empty(0))
    if start.clusters.rule == SINGLE:
        return start.raw_merges(*boruvka.merges(ForestSearcher(device, start), n, report))
    return start.raw_merges(*rounds.merges(RoundsSearcher(device, start), n, report))


class _Searcher:
    def __init__(self, device: Device, start: Start, width: int) -> None:
        c = start.clusters
        self._device, (self._n, self._d) = device, c.means.shape
        terms = device.upload(np.column_stack([c.sizes, c.give, c.spread]).view(np.uint8))
        self._parents = device.upload(c.parent)
        self._means = device.upload(c.means), terms, self._parents, self._d, c.rule
        self._tiles = Tiles(device, start, self._means)
        self._lists = device.empty(self._n * SHORTLIST_BYTES, np.uint8)
        self._ids, self._live = (device.empty(self._n, np.int32) for _ in range(2))
        self._found = Found(device, self._n, width)

    def _nearest(
        self, queries: np.ndarray, live: np.ndarray, labels: Buffer, limits: Any, report: Report
    ) -> Shortlists:
        """The queries' lists. One is empty only if nothing costs less than its limit."""
        columns = self._device.upload(live, self._live)
        ids, keys = self._scan(ROUGH, queries, columns, labels, stage(report, 0, 0.95))
        # Where float32 could not tell the contenders apart, float64 meets every column.
        unsure = (ids[:, 0] == NOBODY) & (keys[:, 0] < limits)
        if unsure.any():
            rest = stage(report, 0.95, 1)
            ids[unsure], keys[unsure] = self._scan(EXACT, queries[unsure], columns, labels, rest)
        return Shortlists(ids, keys)

    def _scan(
        self,
        precision: Precision,
        queries: np.ndarray,
        live: Buffer,
        labels: Buffer,
        report: Report,
    ) -> Shortlists:
        ids = self._device.upload(queries, self._ids)
        for first, last, heats in self._tiles.meet(precision, ids, live, labels):
            batch = ids.part(first, last), last - first, *self._found.starting_at(first)
            self._launch("list_winners", last - first, *batch, *heats, live)
            self._device.synchronize()
            report(last / len(queries))
        return self._found.download(len(queries))

    def _launch(self, name: str, warps: int, *arguments: Any) -> None:
        step = kernel(self._device, "shortlists.cu", name)
        launch_warps(self._device, step, warps, *self._means, self._lists, *arguments)


class RoundsSearcher(_Searcher):
    """A `rounds.Searcher`."""

    def __init__(self, device: Device, start: Start) -> None:
        super().__init__(device, start, 1)
        self._least_size = start.clusters.sizes.min()

    def search(self, queries: np.ndarray, live: np.ndarray, report: Report) -> rounds.Found:
        # A live cluster is its own parent, which makes the parents serve as labels.
        ids, keys = self._nearest(queries, live, self._parents, math.inf, report)
        return ids[:, 0], keys[:, 0]

    def merge(self, pairs: np.ndarray) -> None:
        sides = self._device.upload(pairs, self._ids)
        self._launch("unite_pairs", len(pairs), sides, len(pairs), self._least_size)

    def recall(self, queries: np.ndarray) -> rounds.Found:
        count, asked = len(queries), self._device.upload(queries, self._ids)
        self._launch("recall", count, asked, count, *self._found.starting_at(0))
        ids, keys = self._found.download(count)
        return ids[:, 0], keys[:, 0]

    def prices(self, live: int) -> rounds.Prices:
        d = self._d
        search, chain = live * prices.pair_seconds(d), 3 * prices.sweep_seconds(live, d)
        return rounds.Prices(prices.round_seconds(live), prices.list_seconds(d), search, chain)

    def finish(self, live: np.ndarray, report: Report) -> Merges:
        device = self._device
        loop = kernel(device, "chain_means.cu", "chain_merges", cooperative=True)
        forest = engines.Forest(device, len(live))
        return forest.run_alone(loop, report, *self._means, device.upload(live, self._live))


class ForestSearcher(_Searcher):
    """A `boruvka.Searcher`."""

    list_length = FOUND_WIDTH

    def __init__(self, device: Device, start: Start) -> None:
        super().__init__(device, start, FOUND_WIDTH)
        self._labels = device.empty(self._n, np.int32)

    def fill(
        self, queries: np.ndarray, lists: Shortlists, report: Report, labels: np.ndarray
    ) -> None:
        self._device.upload(labels, self._labels)
        points, limits = np.arange(self._n, dtype=np.int32), lists.keys[queries, -1]
        found = self._nearest(queries, points, self._labels, limits, report)
        lists.ids[queries], lists.keys[queries] = found
