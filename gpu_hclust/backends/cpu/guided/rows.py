"""The input rows as the guided engines need them."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...._arrays import to_host
from ...._job import Job
from ....kernels.cpu.means.clusters import NOBODY, singletons
from ....kernels.cpu.tiles import column_groups
from ....kernels.faults import NonFiniteDistance
from ....kernels.formulas.kinds import Fold
from ...means.start import Start, prepare

_LEAST_TAME = 1e-80
_SEATS_PER_TWIN = 3


class Rows(NamedTuple):
    fold: Fold
    points: np.ndarray  # as given, their columns in the order of summation
    tame: bool  # no gap between them is so small that its square underflows
    twin: np.ndarray  # by row: the first row that equals it
    next_twin: np.ndarray  # by row: the next, or NOBODY
    distinct: Start
    mean_of: np.ndarray  # by row: its place in `distinct`

    def start(self, chosen: np.ndarray) -> Start:
        """One cluster for each of the chosen rows."""
        c = self.distinct.clusters
        clusters = singletons(c.rule, c.means.take(self.mean_of[chosen], 0), np.ones(len(chosen)))
        return replace(self.distinct, clusters=clusters, rows=chosen)


def read_rows(job: Job) -> Rows:
    """Raises `NonFiniteDistance` if the data spans so much that an update could overflow."""
    assert job.method
    assert job.distance
    n, data, fold = job.n, to_host(job.data), job.distance.formula
    assert isinstance(fold, Fold)
    distinct = prepare(replace(job, data=data))
    # Centroid's update multiplies by sizes, and the searches' margins add a few squares.
    if distinct.extent * (n if job.method.name == "centroid" else 10) > 1e154:
        widest = distinct.clusters.means[:, np.ptp(distinct.clusters.means, axis=0).argmax()]
        raise NonFiniteDistance(distinct.rows[widest.argmin()], distinct.rows[widest.argmax()])
    points = np.empty((n, job.d))
    np.concatenate([data[:, group] for group in column_groups(fold, job.d)], axis=1, out=points)
    tame = bool(np.abs(points).min(where=points != 0, initial=1.0) > _LEAST_TAME)
    originals, copies = distinct.repeats.T
    mean_of, twin, next_twin = np.empty(n, np.intp), np.arange(n), np.full(n, NOBODY)
    mean_of[distinct.rows] = np.arange(len(distinct.rows))
    mean_of[copies] = mean_of[originals]
    # Shifting may have made rows equal that are not, and underflow may put them at distance 0.
    if len(copies) and tame:
        equal = (points.take(originals, 0) == points.take(copies, 0)).all(axis=1)
        twin[copies[equal]] = originals[equal]
        firsts, order = np.divmod(np.sort(twin * n + np.arange(n)), n)
        next_twin[order[:-1]] = np.where(firsts[1:] == firsts[:-1], order[1:], NOBODY)
    return Rows(fold, points, tame, twin, next_twin, distinct, mean_of)


def seat_twins(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The rows that start with a seat in Ward's chain; by first row, its next equal without one."""
    n = len(rows.twin)
    seated, queued = np.zeros(n + 1, bool), np.full(n, NOBODY)
    firsts = turn = np.flatnonzero(rows.twin == np.arange(n))
    for _ in range(_SEATS_PER_TWIN):
        seated[turn] = True
        turn = np.where(turn == NOBODY, NOBODY, rows.next_twin[turn])
    queued[firsts] = turn
    return np.flatnonzero(seated[:n]), queued
