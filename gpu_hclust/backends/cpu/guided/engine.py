"""Run the guided chain, and answer the ties that are too large for it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...._arrays import to_host
from ...._job import Job
from ...._progress import Report
from ....kernels.cpu.chain import make_chain
from ....kernels.cpu.guided import ward
from ....kernels.cpu.guided.unwind import NODE, Solver
from ....kernels.cpu.means import walks
from ....kernels.cpu.means.clusters import NOBODY, roots, singletons
from ....kernels.cpu.means.shortlists import Shortlists
from ....kernels.cpu.tiles import column_groups
from ....kernels.faults import NonFiniteDistance
from ....kernels.formulas.kinds import Fold
from ...means.start import Merges, Start, prepare
from .. import costs
from ..means import walking
from ..means.prices import SURELY_PRODUCTS
from ..means.spaces import Products, Tree, kd_order
from ..workers import Workers
from . import pass_seconds, run_seconds
from .values import Values

_SEATS_PER_TWIN = 3
_SHORT_LIST, _WIDE_LIST = 2, 48
_SEARCH_SHARE = 0.3  # of the progress bar
_PAIRS_PER_ANSWER = 1e4  # what Python's part in one tie costs


class Unsuited(Exception):
    """The chain on rows does this input sooner, or knows better what is wrong with it."""


def merges(job: Job, may_give_up: bool, report: Report) -> Merges:
    assert job.distance
    fold = job.distance.formula
    assert isinstance(fold, Fold)
    data = to_host(job.data)
    points = np.hstack([data[:, group] for group in column_groups(fold, job.d)], dtype=np.float64)
    points = np.ascontiguousarray(points)
    try:
        start = prepare(replace(job, data=data))
    except NonFiniteDistance:  # a bound, which may be too careful
        if may_give_up:
            raise Unsuited from None
        raise
    nodes = np.zeros(2 * job.n - 1, NODE)
    nodes["size"] = 1.0
    shares = [0.0, 0.0]

    def advanced(part: int, done: float) -> None:
        shares[part] = done
        report(_SEARCH_SHARE * shares[0] + (1 - _SEARCH_SHARE) * shares[1])

    with Workers() as workers:
        values = Values(nodes, points, fold, workers, lambda done: advanced(1, done))
        start, twin, unseated = _seat_rows(start, points)
        start, space = _choose_space(job, start, may_give_up, workers)
        g = _make_state(start.rows, twin, unseated, values.solver())

        def between_slices(done: float) -> None:
            _answer(g, values, job.pairs if may_give_up else np.inf)
            advanced(0, done)

        seats = len(start.rows)
        walk = walks.make_walk(_one_list(seats, _SHORT_LIST), seats - 1)
        walking.run_walk(ward.follow, space, walk, g, np.zeros(seats, np.int32), between_slices)
        values.settle_heights(len(nodes))
    heights = nodes["height"][job.n :].copy()
    if not np.isfinite(heights).all():
        raise NonFiniteDistance(*g.pairs[np.isfinite(heights).argmin()])
    return g.pairs, heights


def _choose_space(
    job: Job, start: Start, may_give_up: bool, workers: Workers
) -> tuple[Start, Tree | Products]:
    """A few searches show how well a tree prunes this data."""
    if job.d <= SURELY_PRODUCTS:
        seats, threads = roots(start.clusters), workers.limit
        start = start.reordered(kd_order(start.clusters.means, seats, workers))
        tree, on_rows = Tree(start, workers), costs.core_seconds(job, stored=False)
        if may_give_up and run_seconds(job, tree.seconds, threads) > on_rows / threads:
            raise Unsuited
        if tree.seconds < pass_seconds(job, threads):
            return start, tree
    return start, Products(start, workers)


def _seat_rows(start: Start, points: np.ndarray) -> tuple[Start, np.ndarray, np.ndarray]:
    """The means of the rows that start with a seat; each row's first equal; the other rows."""
    n, (originals, copies) = len(points), start.repeats.T
    mean_of, twin = np.empty(n, np.intp), np.arange(n)
    mean_of[start.rows] = np.arange(len(start.rows))
    mean_of[copies] = mean_of[originals]
    # Shifting may have made rows equal that are not, and underflow may put them at distance 0.
    if len(copies) and np.abs(points).min(where=points != 0, initial=1.0) > 1e-100:
        equal = (points[originals] == points[copies]).all(axis=1)
        twin[copies[equal]] = originals[equal]
    order = np.argsort(twin, kind="stable")
    late = np.arange(n) - np.searchsorted(twin[order], twin[order]) >= _SEATS_PER_TWIN
    rows, c = order[~late], start.clusters
    seated = replace(start, clusters=singletons(c.rule, c.means[mean_of[rows]], np.ones(len(rows))))
    return replace(seated, rows=rows), twin, order[late]


def _make_state(
    index: np.ndarray, twin: np.ndarray, unseated: np.ndarray, solver: Solver
) -> ward.Guided:
    n = len(twin)
    seat, queued, behind = np.full((3, n), NOBODY)
    seat[index] = np.arange(len(index))
    follows = twin[unseated[1:]] == twin[unseated[:-1]]
    behind[unseated[:-1][follows]] = unseated[1:][follows]
    firsts, places = np.unique(twin[unseated], return_index=True)
    queued[firsts] = unseated[places]
    return ward.Guided(
        state=np.zeros(1, ward.STATE),
        chain=make_chain(n),
        solver=solver,
        wide=_one_list(len(index), _WIDE_LIST),
        node=np.arange(n),
        seat=seat,
        sitter=index.astype(np.intp),
        twin=np.concatenate([twin, np.full(n - 1, NOBODY)]),
        queued=queued,
        behind=behind,
        depth=np.zeros(2 * n - 1, np.int32),
        ties=np.empty(n, np.intp),
        values=np.empty(n),
        pairs=np.empty((n - 1, 2), np.int64),
    )


def _one_list(seats: int, length: int) -> Shortlists:
    """Only one search runs at a time, so every seat's list can be the same memory."""
    cells = np.empty(length, np.int32), np.empty(length)
    return Shortlists(*(np.ndarray((seats, length), x.dtype, x, 0, (0, x.itemsize)) for x in cells))


def _answer(g: ward.Guided, values: Values, budget: float) -> None:
    s = g.state[0]
    asked = np.flatnonzero(g.values[: s["ties"]] == ward.PENDING)
    others, sizes = g.node[g.ties[asked]], g.solver.nodes["size"]
    s["spent"] += _PAIRS_PER_ANSWER * len(asked)
    if s["spent"] + values.spent + sizes[s["asker"]] * sizes[others].sum() > 2 * budget:
        raise Unsuited
    if len(asked):
        values.settle_heights(len(g.node) + int(s["merges"]))
        g.values[asked] = values.of_ties(int(s["asker"]), others.tolist())
