"""The host's side of the merge loops: allocate, launch in slices, and collect the merges."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._job import Job
from ..._progress import Report
from ...kernels.faults import NonFiniteDistance
from ...kernels.formulas.kinds import Fold
from ...kernels.formulas.methods import Method
from .distances import Points
from .driver import Buffer, Device
from .launches import THREADS, covering, kernel, slices

#: One input row from each side of every merge, and the heights.
Merges = tuple[np.ndarray, np.ndarray]

#: The most that an engine allocates for each row.
BYTES_PER_ROW = 80
# These mirror the structs of forest.cuh, heap.cuh and crew.cuh.
_STATUS = np.dtype(
    {"names": ["fault", "merges"], "formats": ["u8", "i4"], "offsets": [0, 16], "itemsize": 32}
)
_RECORD_BYTES, _MAILBOX_BYTES = 16, 128
_WARP, _FEWEST_THREADS = 32, 64
_FIRST_SWEEPS, _MOST_SWEEPS = 4, 1 << 15


class _Forest:
    """The device state that every merge loop shares."""

    def __init__(self, device: Device, job: Job) -> None:
        self.device, self.n = device, job.n
        self.sizes = device.upload(np.ones(job.n) if job.weights is None else job.weights)
        self.clusters = self.records()
        self.status = device.zeros(_STATUS.itemsize, np.uint8)

    def records(self) -> Buffer:
        return self.device.empty(self.n * _RECORD_BYTES, np.uint8)

    def prepare(self, name: str, blocks: int, *arguments: Any) -> None:
        step = kernel(self.device, "neighbors.cu", name)
        self.device.launch(step, (blocks,), THREADS, self.clusters, self.n, *arguments)

    def merges_done(self) -> int:
        """Waits for the device, and raises if it met a distance that is not finite."""
        status = self.device.download(self.status).view(_STATUS)[0]
        if status["fault"]:
            raise NonFiniteDistance(*divmod(int(~status["fault"]), 1 << 32))
        return int(status["merges"])

    def run(self, loop: Any, report: Report, *arguments: Any) -> Merges:
        device, n = self.device, self.n
        blocks, threads = _crew(n, device.processors, loop.max_threads_per_block)
        mail = device.empty(blocks * _MAILBOX_BYTES, np.uint8)
        pairs, heights = device.empty(2 * (n - 1), np.int32), device.empty(n - 1, float)
        state = self.clusters, self.sizes, self.status, pairs, heights, n
        done, budgets = self.merges_done(), slices(_FIRST_SWEEPS, _MOST_SWEEPS)
        while done < n - 1:
            device.clear(mail)
            device.launch(loop, (blocks,), threads, mail, next(budgets), *state, *arguments)
            done = self.merges_done()
            report(done / (n - 1))
        return device.download(pairs).reshape(-1, 2), device.download(heights)


def _crew(n: int, processors: int, most_threads: int) -> tuple[int, int]:
    """A thread for each cluster if possible. One block a processor is always co-resident."""
    workers = max(1, min(processors - 1, covering(n, _FEWEST_THREADS)))
    wanted = max(covering(n, workers), workers, _FEWEST_THREADS)
    return 1 + workers, min(covering(wanted, _WARP), most_threads // _WARP) * _WARP


def prim_on_points(device: Device, job: Job, points: Points, fold: Fold, report: Report) -> Merges:
    loop = kernel(device, "prim_points.cu", "prim_merges", fold, cooperative=True)
    return _prim(_Forest(device, job), loop, report, *points, job.d)


def on_matrix(device: Device, job: Job, matrix: Any, report: Report) -> Merges:
    """Overwrites the condensed matrix, unless the method is single linkage."""
    assert job.method
    forest, method = _Forest(device, job), job.method
    if method.order == "spanning":
        loop = kernel(device, "prim_matrix.cu", "prim_merges", cooperative=True)
        return _prim(forest, loop, report, matrix)
    if job.weights is not None:
        weigh = kernel(device, "weights.cu", "weigh_pairs", method)
        device.launch(weigh, (job.n,), THREADS, matrix, forest.sizes, job.n)
    forest.prepare("nearest_above", job.n, matrix, forest.status)
    return (_chain if method.order == "chain" else _generic)(forest, matrix, method, report)


def _prim(forest: _Forest, loop: Any, report: Report, *arguments: Any) -> Merges:
    forest.prepare("start_alone", covering(forest.n))
    return forest.run(loop, report, *arguments)


def _chain(forest: _Forest, matrix: Buffer, method: Method, report: Report) -> Merges:
    forest.prepare("nearest_below", covering(forest.n), matrix)
    loop = kernel(forest.device, "chain.cu", "chain_merges", method, cooperative=True)
    return forest.run(loop, report, matrix, forest.device.empty(forest.n, np.int32))


def _generic(forest: _Forest, matrix: Buffer, method: Method, report: Report) -> Merges:
    device, n = forest.device, forest.n
    heap = forest.records(), device.empty(n, np.int32), device.empty(n, float)
    # Asking for both kernels as cooperative lets them share one compilation.
    build = kernel(device, "generic.cu", "build_heap", method, cooperative=True)
    device.launch(build, (1,), THREADS, forest.clusters, n, *heap)
    loop = kernel(device, "generic.cu", "generic_merges", method, cooperative=True)
    claims, lowered = device.zeros(n, np.uint64), device.empty(n, np.int32)
    return forest.run(loop, report, matrix, *heap, claims, lowered)
