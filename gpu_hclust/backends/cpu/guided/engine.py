"""Run a guided engine in slices, and give up where its ties cost too much."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...._job import Job
from ...._progress import Report, stage
from ....kernels.cpu.guided import generic, ward
from ....kernels.cpu.guided.scan import make_scan
from ....kernels.cpu.means.clusters import roots
from ....kernels.faults import NonFiniteDistance, Unsuited
from ...means.start import Merges, Start
from ..means.spaces import Tree, in_pieces, kd_order
from ..workers import SLICE_SECONDS, Workers
from . import prices
from .rows import Rows, read_rows, seat_twins
from .values import Values

_SEARCH_SHARE, _FIRST_BOUNDS_SHARE = 0.4, 0.2  # of the progress bar; of the search
_FIRST_BOUND_SECONDS = 3e-7  # besides its scan


class _Run(NamedTuple):
    rows: Rows
    values: Values
    workers: Workers
    pairs: np.ndarray  # for the engine to fill
    work: float  # of a slice, in pairs of points
    #: Must follow each slice: it answers what the engine has asked.
    pause: Report


def merges(job: Job, may_give_up: bool, report: Report) -> Merges:
    assert job.method
    try:
        rows = read_rows(job)
    except NonFiniteDistance:  # a bound, which may be too careful
        if may_give_up:
            raise Unsuited from None
        raise
    budget, so_far = prices.tie_budget(job) if may_give_up else math.inf, 0.0

    def advanced(done: float) -> None:
        nonlocal so_far
        report(so_far := max(so_far, done))

    def pause(done: float) -> None:
        if values.spent() > budget:
            raise Unsuited
        advanced(_SEARCH_SHARE * done)
        values.run_tasks(lambda _: advanced(0.0))

    pairs = np.empty((job.n - 1, 2), np.int64)
    work = min(SLICE_SECONDS / prices.pair_seconds(job.d), budget / 4)
    with Workers() as workers:
        values = Values(rows, job.method.name, workers)
        engine = _generic if job.method.order == "generic" else _chain
        engine(_Run(rows, values, workers, pairs, work, pause))
        heights = values.heights(stage(advanced, _SEARCH_SHARE, 1))
    if not np.isfinite(heights).all():
        raise NonFiniteDistance(*pairs[np.isfinite(heights).argmin()])
    return pairs, heights


def _generic(run: _Run) -> None:
    (n, d), idle = run.rows.points.shape, list(range(run.workers.limit))[::-1]
    c = run.rows.start(np.arange(n)).clusters
    scan = make_scan(c.means, 0.0)
    g = generic.make_state(run.values.solver(0), run.rows.next_twin, run.pairs)

    def bound(piece: slice) -> None:
        number = idle.pop()
        own = g._replace(solver=run.values.solver(number), ties=np.empty_like(g.ties))
        generic.first_bounds(c, scan, own, piece.start, piece.stop)
        idle.append(number)

    searching = len(run.rows.distinct.rows) / n  # the other rows have an equal for a neighbour
    seconds = searching * (_FIRST_BOUND_SECONDS + n / 2 * prices.scan_seconds(d))
    in_pieces(run.workers, bound, n - 1, seconds, stage(run.pause, 0, _FIRST_BOUNDS_SHARE))
    generic.build_heap(scan, g.heap)
    while (merged := int(g.state[0]["merges"])) < n - 1:
        generic.advance(c, scan, g, run.work)
        run.pause(1 - (1 - _FIRST_BOUNDS_SHARE) * (1 - merged / n) ** 2)


def _chain(run: _Run) -> None:
    n, (seated, queued) = len(run.rows.points), seat_twins(run.rows)
    start, tree = _try_tree(run.rows.start(seated), run.workers)
    c, scan = start.clusters, None if tree else make_scan(start.clusters.means, 0.5)
    g = ward.make_state(run.values.solver(0), start.rows, queued, run.rows.next_twin, run.pairs)
    while (merged := int(g.state[0]["merges"])) < n - 1:
        if tree:
            due = tree.tidy(g.state[0]["seats"])
            ward.advance(c, ward.in_tree(tree.boxes, len(seated)), g, run.work, due)
        else:
            ward.advance(c, scan, g, run.work, 0)
        run.pause(1 - (1 - merged / n) ** 2)


def _try_tree(start: Start, workers: Workers) -> tuple[Start, Tree | None]:
    """A few searches show how well a tree prunes this data."""
    n, d = start.clusters.means.shape
    if not prices.tree_may_win(n, d):
        return start, None
    start = start.reordered(kd_order(start.clusters.means, roots(start.clusters), workers))
    tree = Tree(start, workers)
    return start, tree if prices.tree_wins(n, d, tree.seconds) else None
