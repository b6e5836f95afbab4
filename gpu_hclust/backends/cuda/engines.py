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
from .launches import THREADS, WARP, covering, is_narrow, kernel, slices

#: One input row from each side of every merge, and the heights.
Merges = tuple[np.ndarray, np.ndarray]

#: The most that an engine allocates for each row.
BYTES_PER_ROW = 80
# These mirror the structs of forest.cuh, heap.cuh and crew.cuh.
_STATUS = np.dtype(
    {"names": ["fault", "merges"], "formats": ["u8", "i4"], "offsets": [0, 16], "itemsize": 32}
)
_RECORD_BYTES, _MAILBOX_BYTES = 16, 128
_FEWEST_THREADS = 64
_FIRST_SWEEPS, _MOST_SWEEPS = 4, 1 << 15


class Forest:
    """The device state that every merge loop shares."""

    def __init__(self, device: Device, n: int, weights: np.ndarray | None = None) -> None:
        self.device, self.n = device, n
        self.sizes = device.upload(np.ones(n) if weights is None else weights)
        self.clusters = self.records()
        self.status = device.zeros(_STATUS.itemsize, np.uint8)

    def records(self, each: int = 1) -> Buffer:
        return self.device.empty(each * self.n * _RECORD_BYTES, np.uint8)

    def prepare(self, name: str, blocks: int, *arguments: Any, narrow: bool = False) -> None:
        step = kernel(self.device, "neighbors.cu", name, narrow=narrow)
        self.device.launch(step, (blocks,), THREADS, self.clusters, self.n, *arguments)

    def weigh(self, matrix: Buffer, method: Method) -> None:
        step = kernel(self.device, "weights.cu", "weigh_pairs", method, narrow=is_narrow(matrix))
        self.device.launch(step, (self.n,), THREADS, matrix, self.sizes, self.n)

    def count_as_done(self, merges: int) -> None:
        """The loop goes on from there, and leaves the records of those merges unwritten."""
        status = np.zeros(1, _STATUS)
        status["merges"] = merges
        self.device.upload(status.view(np.uint8), self.status)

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

    def run_alone(self, loop: Any, report: Report, *arguments: Any) -> Merges:
        """From clusters that know of no neighbour."""
        self.prepare("start_alone", covering(self.n))
        return self.run(loop, report, *arguments)


def _crew(n: int, processors: int, most_threads: int) -> tuple[int, int]:
    """A thread for each cluster if possible. One block a processor is always co-resident."""
    workers = max(1, min(processors - 1, covering(n, _FEWEST_THREADS)))
    wanted = max(covering(n, workers), workers, _FEWEST_THREADS)
    return 1 + workers, min(covering(wanted, WARP), most_threads // WARP) * WARP


def prim_on_points(device: Device, job: Job, points: Points, fold: Fold, report: Report) -> Merges:
    loop = kernel(device, "prim_points.cu", "prim_merges", fold, cooperative=True)
    return Forest(device, job.n).run_alone(loop, report, *points, job.d)


def on_matrix(device: Device, job: Job, matrix: Any, report: Report) -> Merges:
    """Overwrites the condensed matrix, unless the method is single linkage."""
    assert job.method
    forest, method, narrow = Forest(device, job.n, job.weights), job.method, is_narrow(matrix)
    if method.order == "spanning":
        loop = kernel(device, "prim_matrix.cu", "prim_merges", cooperative=True, narrow=narrow)
        return forest.run_alone(loop, report, matrix)
    if job.weights is not None:
        forest.weigh(matrix, method)
    forest.prepare("nearest_above", job.n, matrix, forest.status, narrow=narrow)
    if method.order == "generic":
        return _generic(forest, matrix, method, report)
    forest.prepare("nearest_below", covering(job.n), matrix, narrow=narrow)
    return chain(forest, matrix, method, report)


def chain(forest: Forest, matrix: Buffer, method: Method, report: Report) -> Merges:
    """Each live cluster must know its nearest neighbour."""
    narrow = is_narrow(matrix)
    loop = kernel(
        forest.device, "chain.cu", "chain_merges", method, cooperative=True, narrow=narrow
    )
    return forest.run(loop, report, matrix, forest.device.empty(forest.n, np.int32))


def _generic(forest: Forest, matrix: Buffer, method: Method, report: Report) -> Merges:
    device, n, narrow = forest.device, forest.n, is_narrow(matrix)
    heap = forest.records(), device.empty(n, np.int32), device.empty(n, float)
    # Asking for both kernels as cooperative lets them share one compilation.
    build = kernel(device, "generic.cu", "build_heap", method, cooperative=True, narrow=narrow)
    device.launch(build, (1,), THREADS, forest.clusters, n, *heap)
    loop = kernel(device, "generic.cu", "generic_merges", method, cooperative=True, narrow=narrow)
    claims, lowered = device.zeros(n, np.uint64), device.empty(n, np.int32)
    return forest.run(loop, report, matrix, *heap, claims, lowered)
