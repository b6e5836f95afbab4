"""Own the solvers, and run the tasks that are too large for one thread."""

from __future__ import annotations

import math
import time

import numpy as np

from ...._progress import Report
from ....kernels.cpu.guided import recall, tasks
from ....kernels.cpu.guided.blocks import SOURCE_POINTS
from ....kernels.cpu.guided.shapes import BLOCK_CELLS, SHARED_PER_THREAD, most_blocks
from ....kernels.cpu.guided.solver import MEMO, NODE, PENDING, SOLVER, TASK, own_arrays
from ....kernels.cpu.machine import address_of, aligned
from ....kernels.cpu.points import Points
from ....kernels.cpu.vector import METHOD_CODES
from ..workers import SLICE_SECONDS, Workers
from . import prices
from .rows import Rows

_LEAST_WIDTH = 400  # of a piece, in points
_PAIRS_PER_THREAD = 1 << 17  # fewer are not worth waking one
_NAP_SECONDS = 1e-5


class Values:
    """SciPy's distances between nodes. Solver 0 is the one that an engine asks."""

    def __init__(self, rows: Rows, method: str, workers: Workers) -> None:
        (n, d), threads = rows.points.shape, workers.limit
        self._fold, self._workers, self._stopped = rows.fold, workers, False
        self.nodes = np.zeros(2 * n, NODE)
        self.nodes["size"][:n], self.nodes["twin"][:n] = 1.0, rows.twin
        memo_bits, sharable = (2 * n).bit_length(), SHARED_PER_THREAD * threads * (threads > 1)
        shared = {
            "nodes": self.nodes,
            "points": rows.points,
            "tasks": np.empty(n, TASK),
            "shared": np.empty((sharable, BLOCK_CELLS)),
            "memo": np.zeros(1 << memo_bits, MEMO),
        }
        self._common = {name: address_of(array) for name, array in shared.items()} | {
            "method": METHOD_CODES[method],
            "n": n,
            "d": d,
            "tame": rows.tame,
            "width": max(_LEAST_WIDTH, int(n / (10 * math.sqrt(threads)))),
            "sharable": sharable,
            "memo_shift": 64 - memo_bits,
            "advance": tasks.advance_function().address,
            "recall": recall.recall_function().address,
            "task": -1,
        }
        self._kept: list[object] = [shared]  # all that the addresses point to
        self._solvers: dict[int, np.ndarray] = {}

    def solver(self, number: int) -> np.ndarray:
        if number not in self._solvers:
            n, d = self._common["n"], self._common["d"]
            source = Points(self._fold, np.zeros((SOURCE_POINTS, d)), np.empty(0), 0.0)
            own = own_arrays(n) | {"source": source.record}
            own["blocks"] = aligned((most_blocks(n), BLOCK_CELLS))
            fields = self._common | {name: address_of(array) for name, array in own.items()}
            self._kept += own, source
            # Alone in its cache lines, as threads write to their solvers all the time.
            solver = aligned((2,), SOLVER)[:1]
            solver[0] = tuple(fields.get(name, 0) for name in SOLVER.names or ())
            self._solvers[number] = solver
        return self._solvers[number]

    def spent(self) -> float:
        """On searches and ties, in pairs of points or the time that they take."""
        return sum(float(solver[0]["spent"]) for solver in list(self._solvers.values()))

    def heights(self, report: Report) -> np.ndarray:
        """Of all merges, once the last has been made."""
        n = self._common["n"]
        root = self.nodes[2 * n - 2]
        while root["height"] == PENDING:
            root["height"] = recall.distance(self.solver(0), int(root["left"]), int(root["right"]))
            self.run_tasks(report)
        return self.nodes["height"][n:-1].copy()

    def run_tasks(self, report: Report) -> None:
        """Those that solver 0 has planned, if any."""
        last, planned = int(self.solver(0)[0]["task"]), float(self.solver(0)[0]["planned"])
        if last < 0:
            return
        done = [0.0] * min(self._workers.share, 1 + int(planned / _PAIRS_PER_THREAD))
        per_slice = int(SLICE_SECONDS / prices.pair_seconds(self._common["d"]))

        def work(number: int) -> None:
            solver = self.solver(number)
            s = solver[0]
            s["task"], s["done"] = last, 0.0
            while s["task"] >= 0 and not self._stopped:
                if not tasks.advance(solver, per_slice):
                    time.sleep(_NAP_SECONDS)
                done[number] = float(s["done"])
                if self._workers.is_caller():
                    report(min(1.0, sum(done) / planned))

        try:
            self._workers.each(work, range(len(done)))
        except BaseException:
            self._stopped = True
            raise
