"""Single linkage with no matrix, for the metrics that no tile kernel computes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..._job import Job
from ..._progress import Report, stage
from ...kernels.cpu.means.shortlists import Shortlists
from ...kernels.faults import NonFiniteDistance
from ..means import boruvka
from . import distances
from .driver import Device
from .engines import Merges
from .launches import THREADS, WARP, covering, kernel, slices
from .layout import FOUND_WIDTH, HEAT_BYTES
from .listing import Found, launch_warps

_COLUMNS_PER_THREAD = 64


def merges(device: Device, job: Job, report: Report) -> Merges | None:
    """None if the function cannot run on the device."""
    binary = distances.compiled_function(device, job, listed=True)
    if binary is None:
        return None
    operands = distances.load_rows(device, job, stage(report, 0.0, 0.02))
    searcher = RowSearcher(device, job, device.linked_kernel(binary), operands)
    return boruvka.merges(searcher, job.n, stage(report, 0.02, 1.0))


class RowSearcher:
    """A `boruvka.Searcher` that computes a band of whole rows of distances at a time."""

    list_length = FOUND_WIDTH

    def __init__(self, device: Device, job: Job, measure: Any, operands: tuple[Any, ...]) -> None:
        n = job.n
        self._device, self._job, self._measure, self._operands = device, job, measure, operands
        self._most_rows = min(n, distances.band_rows(n))
        self._threads = min(THREADS, WARP * covering(n, WARP * _COLUMNS_PER_THREAD))
        self._blocks = covering(n, self._threads * _COLUMNS_PER_THREAD)
        self._each = self._blocks * self._threads
        self._rows = device.empty(self._most_rows * n, float)
        self._heats = device.empty(self._most_rows * self._each * HEAT_BYTES, np.uint8)
        self._ids, self._labels = device.empty(n, np.int32), device.empty(n, np.int32)
        self._found = Found(device, n, FOUND_WIDTH)

    def fill(
        self, queries: np.ndarray, lists: Shortlists, report: Report, labels: np.ndarray
    ) -> None:
        device = self._device
        device.upload(queries, self._ids)
        device.upload(labels, self._labels)
        first, amounts = 0, slices(1, self._most_rows)
        while first < len(queries):
            last = min(len(queries), first + next(amounts))
            self._search(first, last)
            device.synchronize()
            report(last / len(queries))
            first = last
        ids, keys = self._found.download(len(queries))
        if keys[worst := keys[:, 0].argmin(), 0] == -math.inf:
            raise NonFiniteDistance(queries[worst], ids[worst, 0])
        lists.ids[queries], lists.keys[queries] = ids, keys

    def _search(self, first: int, last: int) -> None:
        device, n, count = self._device, self._job.n, last - first
        scan, collect = (kernel(device, "nearest_rows.cu", k) for k in ("scan_rows", "list_rows"))
        batch, rows, heats = self._ids.part(first, last), self._rows, self._heats
        device.launch(self._measure, (covering(n), count), THREADS, *self._operands, batch, rows)
        device.launch(
            scan, (self._blocks, count), self._threads, rows, n, batch, self._labels, heats
        )
        found = self._found.starting_at(first)
        launch_warps(device, collect, count, batch, count, *found, heats, self._each)
