"""Run a guided engine in slices, and give up where its ties cost too much."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ...._job import Job
from ...._progress import Report, stage
from ....kernels.cpu.guided import generic, ward
from ....kernels.cpu.guided.scan import make_scan
from ....kernels.cpu.means.clusters import NOBODY, roots
from ....kernels.faults import NonFiniteDistance
from ....kernels.formulas.kinds import Fold
from ...means.start import Merges
from ..means.spaces import Tree, kd_order
from ..workers import SLICE_SECONDS, Workers
from . import prices
from .rows import Rows, read_rows
from .values import Values

_SEATS_PER_TWIN = 3
_SMALL_TREE = 256  # a smaller one is not worth rebuilding
_SEARCH_SHARE = 0.4  # of the progress bar
_SHARED_FROM_SECONDS, _RANGE_SECONDS = 4e-4, 4e-3

#: Yields the share of its work that is done, after each slice. Returns nothing; fills `pairs`.
Slices = Iterator[float]


class Unsuited(Exception):
    """The engine on rows does this input sooner, or knows better what is wrong with it."""


def merges(job: Job, may_give_up: bool, report: Report) -> Merges:
    assert job.method
    assert job.distance
    fold = job.distance.formula
    assert isinstance(fold, Fold)
    try:
        rows = read_rows(job, fold)
    except NonFiniteDistance:  # a bound, which may be too careful
        if may_give_up:
            raise Unsuited from None
        raise
    budget = prices.tie_budget(job) if may_give_up else math.inf
    so_far = 0.0

    def advanced(done: float) -> None:
        nonlocal so_far
        report(so_far := max(so_far, done))

    with Workers() as workers:
        values, pairs = (
            Values(rows, job.method.name, fold, workers),
            np.empty((job.n - 1, 2), np.int64),
        )
        engine = _chain if job.method.name == "ward" else _generic
        work = min(SLICE_SECONDS / (1.5e-9 + 0.1e-9 * job.d), budget / 4)
        for done in engine(rows, values, pairs, work, workers):
            if values.solver(0)[0]["spent"] > budget:
                raise Unsuited
            advanced(_SEARCH_SHARE * done)
            values.run_tasks(lambda _: advanced(0.0))
        heights = values.heights(stage(advanced, _SEARCH_SHARE, 1))
    if not np.isfinite(heights).all():
        raise NonFiniteDistance(*pairs[np.isfinite(heights).argmin()])
    return pairs, heights


def _generic(
    rows: Rows, values: Values, pairs: np.ndarray, work: float, workers: Workers
) -> Slices:
    n, d = rows.points.shape
    c = rows.start(np.arange(n)).clusters
    scan, g = make_scan(c.means, 0.0), generic.make_state(values.solver(0), rows.next_twin, pairs)
    threads = workers.share if n * n / 2 * prices.scan_seconds(d) > _SHARED_FROM_SECONDS else 1
    lanes = [
        g._replace(solver=values.solver(k), ties=np.empty_like(g.ties)) for k in range(threads)
    ]
    step = 1 + int(_RANGE_SECONDS / (n * prices.scan_seconds(d)))
    for top in range(0, n - 1, step * threads):

        def bound(k: int, top: int = top) -> None:
            generic.first_bounds(
                c, scan, lanes[k], top + k, min(top + step * threads, n - 1), threads
            )

        workers.each(bound, range(threads))
        yield 0.2 * (1 - (1 - top / n) ** 2)
    generic.build_heap(scan, g.heap)
    while (merged := g.state[0]["merges"]) < n - 1:
        generic.advance(c, scan, g, work)
        yield 1 - 0.8 * (1 - merged / n) ** 2


def _chain(rows: Rows, values: Values, pairs: np.ndarray, work: float, workers: Workers) -> Slices:
    (n, d), (seated, queued) = rows.points.shape, _seat_twins(rows)
    start, tree = rows.start(seated), None
    if prices.tree_may_win(len(seated), d):  # a few searches show how well it prunes this data
        ordered = start.reordered(kd_order(start.clusters.means, roots(start.clusters), workers))
        tree = Tree(ordered, workers)
        start, tree = (
            (ordered, tree) if prices.tree_wins(len(seated), d, tree.seconds) else (start, None)
        )
    c, scan = start.clusters, None if tree else make_scan(start.clusters.means, 0.5)
    g = ward.make_state(values.solver(0), start.rows, queued, rows.next_twin, pairs)
    while (merged := g.state[0]["merges"]) < n - 1:
        if tree:
            if len(tree.boxes.ids) >= max(2 * g.state[0]["seats"], _SMALL_TREE):
                tree.rebuild()
            half = len(tree.boxes.ids) // 2 * (len(tree.boxes.ids) >= _SMALL_TREE)
            ward.advance(c, ward.in_tree(tree.boxes, len(seated)), g, work, half)
        else:
            ward.advance(c, scan, g, work, 0)
        yield 1 - (1 - merged / n) ** 2


def _seat_twins(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The rows that start with a seat, and by first row the first of its equals that has none."""
    n = len(rows.twin)
    seated, queued = np.zeros(n + 1, bool), np.full(n, NOBODY)
    firsts = turn = np.flatnonzero(rows.twin == np.arange(n))
    for _ in range(_SEATS_PER_TWIN):
        seated[turn] = True
        turn = np.where(turn == NOBODY, NOBODY, rows.next_twin[turn])
    queued[firsts] = turn
    return np.flatnonzero(seated[:n]), queued
