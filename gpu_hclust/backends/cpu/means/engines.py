"""Pick the space that suits the data, and run the method's engine in it."""

from __future__ import annotations

import numpy as np

from ...._job import Job
from ...._progress import Report
from ....kernels.cpu.means.clusters import AVERAGE, SINGLE, WARD, roots
from ...means import NORMS, boruvka, rounds
from ...means.start import Merges, Start, prepare
from ..workers import Workers
from . import walking
from .prices import SURELY_PRODUCTS, SURELY_TREE, products_seconds, tree_seconds
from .searchers import ListSearcher, TreeSearcher
from .spaces import Products, Tree, kd_order


def merges(job: Job, report: Report) -> Merges:
    assert job.method
    start = prepare(job)
    n, rule = len(start.rows), start.clusters.rule
    if n == 1:
        return start.raw_merges(np.empty((0, 2), np.int32), np.empty(0))
    with Workers() as workers:
        start, space = choose_space(start, job.method.name, workers)
        if rule == SINGLE:
            found = boruvka.merges(space, n, report)
        elif rule in (WARD, AVERAGE):
            searcher = TreeSearcher(space) if isinstance(space, Tree) else ListSearcher(space)
            found = rounds.merges(searcher, n, report)
        else:
            found = walking.by_cheapest(space, report)
    return start.raw_merges(*found)


def choose_space(start: Start, method: str, workers: Workers) -> tuple[Start, Tree | Products]:
    """What counts is how many dimensions the data fills, so in between a tree is tried out."""
    n, d = start.clusters.means.shape
    only_tree = d <= SURELY_TREE or start.metric in NORMS
    if only_tree or d <= SURELY_PRODUCTS:
        # In k-d order, neighbours in space are neighbours in every array.
        start = start.reordered(kd_order(start.clusters.means, roots(start.clusters), workers))
        tree = Tree(start, workers)
        if only_tree or tree_seconds(method, n, tree.seconds) < products_seconds(method, n, d):
            return start, tree
    return start, Products(start, workers)
