"""Pick the space that suits the data, and run the method's engine in it."""

from __future__ import annotations

import numpy as np

from ...._job import Job
from ...._progress import Report
from ....kernels.cpu.means.clusters import AVERAGE, SINGLE, WARD, roots
from ...means import boruvka, rounds
from ...means.start import Merges, Start, prepare
from ..workers import Workers
from . import walking
from .prices import SURELY_PRODUCTS, SURELY_TREE, pair_seconds
from .searchers import ListSearcher, TreeSearcher
from .spaces import Products, Tree, kd_order


def merges(job: Job, report: Report) -> Merges:
    start = prepare(job)
    n, rule = len(start.rows), start.clusters.rule
    if n == 1:
        return start.raw_merges(np.empty((0, 2), np.int32), np.empty(0))
    with Workers() as workers:
        start, space = _choose_space(start, workers)
        if rule == SINGLE:
            found = boruvka.merges(space, n, report)
        elif rule in (WARD, AVERAGE):
            searcher = TreeSearcher(space) if isinstance(space, Tree) else ListSearcher(space)
            found = rounds.merges(searcher, n, report)
        else:
            found = walking.by_cheapest(space, report)
    return start.raw_merges(*found)


def _choose_space(start: Start, workers: Workers) -> tuple[Start, Tree | Products]:
    """What counts is how many dimensions the data fills, so in between a tree is tried out."""
    n, d = start.clusters.means.shape
    if d <= SURELY_PRODUCTS:
        ids = roots(start.clusters)
        # In k-d order, neighbours in space are neighbours in every array.
        start = start.reordered(kd_order(start.clusters.means, ids, workers))
        tree = Tree(start.clusters, ids, workers)
        if d <= SURELY_TREE or 3 * tree.seconds < n * pair_seconds(d):
            return start, tree
    return start, Products(start, workers)
