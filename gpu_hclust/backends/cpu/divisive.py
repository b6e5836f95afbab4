"""Run the top-down engine in slices, on all cores."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator

import numpy as np

from ..._job import Job, Plan
from ..._progress import Report, stage
from ...kernels.cpu import blocks, splitting
from ...kernels.cpu.matrix import Matrix
from ...kernels.cpu.source import Source
from ...kernels.cpu.splitting import READY, STALE, Division
from ...kernels.cpu.union import label
from . import costs, distances
from .passes import area_side, each_area
from .workers import Workers, thread_limit

#: A dearer distance is worth storing, as the engine needs each about four times.
_CHEAP_SECONDS = 6e-9
_SLICE_SECONDS = 0.01
_SECONDS_PER_COLUMN = 1e-9  # of a step, besides the source's share


def plans(job: Job) -> list[Plan]:
    """Fastest first."""
    in_place = costs.readable_in_place(job) and not job.sparse
    storing = [True] * (not in_place or costs.seconds_per_distance(job) > _CHEAP_SECONDS)
    scratch = 24 * job.n * thread_limit()
    return [
        Plan(
            "cpu", "matrix" if stored else "rows", costs.host_bytes(job, stored) + scratch, 0, 0, ""
        )
        for stored in storing + [False] * in_place
    ]


def tree(
    job: Job, plan: Plan, diana: bool, check: Callable[[np.ndarray], None], report: Report
) -> np.ndarray:
    """Z. `check` sees each row's summed distances before anything is split."""
    with Workers() as workers:
        if plan.algorithm == "matrix":
            values, share = np.empty(job.pairs), 0.5
            distances.fill_condensed(job, values, workers, stage(report, 0, share))
            source: Source = Matrix(values, job.n)
            report = stage(report, share, 1)
        else:
            source = distances.paced(job)
        work = splitting.make_division(source, diana)
        _survey(work, source, 0, workers, stage(report, 0, 0.25))
        check(work.total)
        _split_all(work, source, workers, stage(report, 0.25, 1))
    # Among equal diameters the smaller cluster goes first, which puts children before parents.
    order = np.lexsort((work.size[1:], work.height[1:]))
    return label(np.column_stack((work.row[:-1], work.row[1:])), work.height[1:], order)


def _survey(work: Division, source: Source, lo: int, workers: Workers, report: Report) -> None:
    cluster = work.clusters[lo]
    hi = int(cluster["end"])
    work.total[lo:hi] = work.reach[lo:hi] = 0

    def add(area: blocks.Area) -> None:
        blocks.survey(source.record, area, work.total, work.reach, blocks.make_tile())

    each_area(add, source, (lo, hi), area_side(source.seconds_per_pair, hi - lo), workers, report)
    cluster["phase"], cluster["surveyed_size"] = READY, 0


def _split_all(work: Division, source: Source, workers: Workers, report: Report) -> None:
    budget = max(2, int(_SLICE_SECONDS / (source.seconds_per_pair + _SECONDS_PER_COLUMN)))
    scratch = functools.cache(lambda _: splitting.make_scratch(source.n, blocks.make_tile()))

    def advance(span: tuple[int, int]) -> None:
        splitting.advance(work, scratch(threading.get_ident()), *span, budget)

    while True:
        sizes = work.clusters["end"] - np.arange(source.n)
        starts = np.flatnonzero(sizes > 1)
        if not len(starts):
            return
        sizes = sizes[starts]
        done = 1 - float(np.square(sizes / source.n).sum())
        stale = (work.clusters["phase"][starts] == STALE) & (sizes * sizes > 2 * budget)
        for lo in starts[stale].tolist():
            _survey(work, source, lo, workers, stage(report, done, done))
        workers.each(advance, _spans(starts, sizes, budget))
        report(done)


def _spans(starts: np.ndarray, sizes: np.ndarray, budget: int) -> Iterator[tuple[int, int]]:
    """Runs of clusters that are each worth a slice."""
    cost = sizes * (2 * sizes + 1000)
    first = np.unique((np.cumsum(cost) - cost) // budget, return_index=True)[1]
    last = np.append(first[1:], len(starts)) - 1
    return zip(starts[first].tolist(), (starts + sizes)[last].tolist(), strict=True)
