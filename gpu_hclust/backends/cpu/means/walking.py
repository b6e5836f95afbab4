"""Run an engine of `kernels.cpu.means.walks` in slices."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...._progress import Report, stage
from ....kernels.cpu.means import roster, walks
from ....kernels.cpu.means.clusters import roots
from ....kernels.cpu.means.shortlists import make_lists
from ....kernels.cpu.vector import LANES
from ...means.start import Merges
from ..workers import SLICE_SECONDS, Workers
from .prices import row_seconds
from .spaces import Products, Tree

_SECONDS_PER_PART = 2e-6  # below this, handing a part to another core costs more than it saves


def by_chain(space: Tree | Products, live: int, report: Report) -> Merges:
    n = len(space.clusters.means)
    walk = walks.make_walk(make_lists(n, 1), live - 1)
    return run_walk(
        walks.follow_chain, space, walk, walks.make_chain(n), np.zeros(n, np.int32), report
    )


def by_cheapest(space: Tree | Products, report: Report) -> Merges:
    points = roots(space.clusters)
    lists = make_lists(len(points), space.list_length)
    lists.keys[:] = math.inf
    space.fill(points, lists, stage(report, 0, 0.2))
    walk, queue = walks.make_walk(lists, len(points) - 1), walks.make_queue(lists)
    return run_walk(walks.take_cheapest, space, walk, queue, queue.born, stage(report, 0.2, 1))


def run_walk(
    engine: Callable[..., None],
    space: Tree | Products,
    walk: walks.Walk,
    state: Any,
    tags: np.ndarray,
    report: Report,
) -> Merges:
    d, last = space.clusters.means.shape[1], len(walk.costs)
    work = int(SLICE_SECONDS / (LANES * row_seconds(d))) + 1
    if isinstance(space, Tree):
        while (done := int(walk.state[walks.MERGES])) < last:
            size, live = len(space.boxes.ids), last + 1 - done
            until = last + 1 - max(1, space.tidy(live))
            if len(space.boxes.ids) < size:
                space.boxes.leaf_tags[:live] = tags[space.boxes.ids]
            engine(space.clusters, space.boxes, walk, state, until, work)
            report(done / last)
    else:
        rows = roster.make_roster(space.sketch, roots(space.clusters), tags, space.workers.limit)
        advance = functools.partial(engine, space.clusters, rows, walk, state, last)
        while (done := int(walk.state[walks.MERGES])) < last:
            _with_crew(advance, rows, work, row_seconds(d), space.workers)
            report(1 - (1 - done / last) ** 2)
    return walk.pairs, walk.costs


def _with_crew(
    advance: Callable[[int], None], rows: roster.Roster, work: int, seconds: float, workers: Workers
) -> None:
    parts = min(workers.share, int(rows.state[roster.COUNT] * seconds / _SECONDS_PER_PART))
    rows.state[roster.PARTS] = max(1, parts)
    if parts <= 1:
        advance(work)
        return
    workers.lead(advance, work, functools.partial(roster.serve, rows), rows.posts, parts)
