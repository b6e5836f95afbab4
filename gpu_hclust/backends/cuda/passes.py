"""Sum the distances by group on the device, which holds one band of the matrix at a time."""

from __future__ import annotations

import numpy as np

from ... import backends
from ..._job import Job
from ..._progress import Report, stage
from . import distances
from .driver import open_device
from .launches import THREADS, covering, kernel

_WARP = 32
_PIECE = 1024  # the most members of a group that one warp sums


def group_sums(job: Job, groups: np.ndarray, report: Report) -> np.ndarray:
    on_device = _on_device(job, groups, report) if job.distance else None
    return backends.get("cpu").group_sums(job, groups, report) if on_device is None else on_device


def _on_device(job: Job, groups: np.ndarray, report: Report) -> np.ndarray | None:
    """None if the host has to compute the distances."""
    n, layout = job.n, _pieces(groups)
    count, pieces = len(layout[2]) - 1, len(layout[1]) - 1
    with open_device(job.data) as device:
        band = distances.band_kernel(device, job, stage(report, 0.0, 0.05))
        if band is None:
            return None
        add_columns, sum_pieces, add_pieces = (
            kernel(device, "group_sums.cu", name)
            for name in ("add_columns", "sum_pieces", "add_pieces")
        )
        labels, members, edges, starts = (
            device.upload(array.astype(np.int32)) for array in (groups, *layout)
        )
        most_rows = min(n, distances.band_rows(n))
        cells = device.empty(min(job.pairs, most_rows * n), float)
        partial, sums = device.empty(most_rows * pieces, float), device.zeros(count * n, float)
        for first, last in distances.bands(job, most_rows, stage(report, 0.05, 1.0)):
            band(first, last, cells)
            span, rows = (n, first, last), last - first
            for step, threads, *arguments in (
                (add_columns, n - first, cells, *span, labels, sums),
                (sum_pieces, rows * pieces * _WARP, cells, *span, members, edges, pieces, partial),
                (add_pieces, rows * count, partial, *span, starts, count, sums),
            ):
                device.launch(step, (covering(threads),), THREADS, *arguments)
            device.synchronize()
        return device.download(sums).reshape(count, n)


def _pieces(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows sorted by group, the edges of that list's pieces, and each group's first piece."""
    bounds = np.append(0, np.bincount(groups).cumsum())
    edges = np.union1d(bounds, np.arange(0, len(groups), _PIECE))
    return np.argsort(groups, kind="stable"), edges, np.searchsorted(edges, bounds)
