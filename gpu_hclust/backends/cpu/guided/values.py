"""Compute SciPy's distances between large clusters, on all threads."""

from __future__ import annotations

import itertools
import threading
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...._progress import Report
from ....kernels.cpu.guided import unwind
from ....kernels.cpu.guided.ward import PENDING
from ....kernels.cpu.points import Points
from ....kernels.formulas.kinds import Fold
from ..workers import SLICE_SECONDS, Workers

Pair = tuple[int, int]

_SPLIT_FROM = 1 << 21  # pairs of points; below this, a distance is one thread's work
_TASKS_PER_THREAD = 8


class _Task(NamedTuple):
    rows: np.ndarray
    columns: np.ndarray
    out: np.ndarray
    pairs: float


class Values:
    """Distances between nodes. A pair lists the younger node first."""

    def __init__(
        self, nodes: np.ndarray, points: np.ndarray, fold: Fold, workers: Workers, report: Report
    ) -> None:
        self._nodes, self._points, self._fold = nodes, points, fold
        self._workers, self._report = workers, report
        self._own, self._stopped = threading.local(), False
        self._settled = len(points)  # nodes below this have their heights
        self._memo: dict[Pair, float] = {}
        #: The pairs of points gone through, for heights and for ties.
        self.done = self.spent = 0.0

    def solver(self) -> unwind.Solver:
        """The calling thread's own."""
        if not hasattr(self._own, "solver"):
            blank = np.zeros((2 * unwind.SIDE, self._points.shape[1]))
            self._own.source = Points(self._fold, blank, np.empty(0), 0.0)
            self._own.solver = unwind.make_solver(
                self._nodes, self._points, self._own.source.record
            )
        return self._own.solver

    def settle_heights(self, end: int) -> None:
        """Fill in the pending heights of the nodes below `end`, children before parents."""
        nodes, level = self._nodes, defaultdict[int, int](int)
        waves = defaultdict[int, list[tuple[int, Pair]]](list)
        pending = self._settled + np.flatnonzero(nodes["height"][self._settled : end] == PENDING)
        for node, (left, right, *_) in zip(pending.tolist(), nodes[pending].tolist(), strict=True):
            level[node] = 1 + max(level[left], level[right])
            waves[level[node]].append((node, (max(left, right), min(left, right))))
        for _, wave in sorted(waves.items()):
            members, pairs = zip(*wave, strict=True)
            nodes["height"][list(members)] = self._recall(list(pairs))
        self._settled = end

    def of_ties(self, asker: int, others: list[int]) -> list[float]:
        """Remembered, since a chain among many tied clusters keeps asking about the same ones."""
        if len(self._memo) > 2 * len(self._points):
            self._memo.clear()
        pairs, before = [(max(asker, q), min(asker, q)) for q in others], self.done
        values = self._recall(pairs)
        self._memo.update(zip(pairs, values, strict=True))
        self.spent, self.done = self.spent + self.done - before, before
        return values

    def _recall(self, pairs: list[Pair]) -> list[float]:
        """A pair that is not remembered may still be one update away from one that is."""
        memo, needs = self._memo, []
        for p, q in pairs:
            left, right, *_ = self._nodes[p].item()
            parts = [(max(child, q), min(child, q)) for child in (left, right)]
            near = p >= len(self._points) and (p, q) not in memo and any(k in memo for k in parts)
            needs.append(parts if near else [(p, q)])
        known = self._compute([k for k in itertools.chain(*needs) if k not in memo])
        found = [[known[k] if k in known else memo[k] for k in parts] for parts in needs]
        return [
            values[0] if len(values) == 1 else unwind.from_children(self._nodes, *pair, *values)
            for pair, values in zip(pairs, found, strict=True)
        ]

    def _compute(self, pairs: list[Pair]) -> dict[Pair, float]:
        nodes, results, tasks, opened = self._nodes, np.empty((len(pairs), 1, 1)), [], []
        for pair, result in zip(pairs, results, strict=True):
            ends = np.array(sorted(pair, key=lambda node: nodes[node]["size"]))
            work = nodes["size"][ends].prod()
            if work < _SPLIT_FROM or self._workers.limit == 1:
                tasks.append(_Task(ends[:1], ends[1:], result, work))
                continue
            frame, block = np.empty(unwind.FRAME, np.int32), unwind.make_block()
            unwind.begin(frame, ends[:1], ends[1:])
            unwind.undo_merges(nodes, frame)
            tasks += self._pieces(frame, block)
            opened.append((frame, block, result))
        try:
            self._workers.each(self._run, sorted(tasks, key=lambda task: -task.pairs))
        except BaseException:
            self._stopped = True
            raise
        for frame, block, result in opened:
            unwind.redo_merges(nodes, frame, block)
            result[:] = block[0, 0]
        return dict(zip(pairs, results.ravel().tolist(), strict=True))

    def _pieces(self, frame: np.ndarray, block: np.ndarray) -> Iterator[_Task]:
        """Cut a block into rectangles that stand for similar numbers of pairs."""
        sides = [unwind.listed(frame, side) for side in range(2)]
        sizes = [self._nodes["size"][side] for side in sides]
        per_side = int((_TASKS_PER_THREAD * self._workers.limit) ** 0.5)
        for r, c in itertools.product(*(_runs(size, per_side) for size in sizes)):
            yield _Task(
                sides[0][r], sides[1][c], block[r, c], sizes[0][r].sum() * sizes[1][c].sum()
            )

    def _run(self, task: _Task) -> None:
        solver, d = self.solver(), self._points.shape[1]
        per_slice = int(SLICE_SECONDS / (3e-9 + 0.1e-9 * d))
        unwind.begin(solver.frames[0], task.rows, task.columns)
        solver.depths[:] = 1, 0
        left = task.pairs
        while solver.depths[0] and not self._stopped:
            unwind.advance(solver, per_slice)
            step = min(left, per_slice) if solver.depths[0] else left
            left, self.done = left - step, self.done + step
            if self._workers.is_caller():
                self._report(self.done / (len(self._points) ** 2 / 2))
        task.out[:] = solver.blocks[solver.stack[0], : len(task.rows), : len(task.columns)]


def _runs(sizes: np.ndarray, count: int) -> list[slice]:
    middles = np.cumsum(sizes) - sizes / 2
    cuts = np.unique(np.searchsorted(middles, np.linspace(0, sizes.sum(), count + 1)))
    return [slice(lo, hi) for lo, hi in itertools.pairwise(cuts)]
