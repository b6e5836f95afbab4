"""Pick the space that suits the data, and run the method's engine in it."""

from __future__ import annotations

import numpy as np

from ...._job import Job
from ...._progress import Report
from ....kernels.cpu.means.clusters import AVERAGE, SINGLE, WARD
from ...means import NORMS, boruvka, rounds
from ...means.start import Merges, Start, prepare
from ..workers import Workers
from . import walking
from .prices import SURELY_PRODUCTS, SURELY_TREE, batches_seconds, products_seconds, tree_seconds
from .searchers import ListSearcher, TreeSearcher
from .spaces import PointTree, Products, Tree, kd_order


def merges(job: Job, report: Report) -> Merges:
    assert job.method
    start = prepare(job)
    n, rule = len(start.rows), start.clusters.rule
    if n == 1:
        return start.raw_merges(np.empty((0, 2), np.int32), np.empty(0))
    with Workers() as workers:
        if rule == SINGLE:
            start, points = point_space(start, workers)
            found = boruvka.merges(points, n, report, workers.each)
        else:
            start, space = _mean_space(start, job.method.name, workers)
            found = _merge_means(space, report)
    return start.raw_merges(*found)


def _merge_means(space: Tree | Products, report: Report) -> Merges:
    if space.clusters.rule not in (WARD, AVERAGE):
        return walking.by_cheapest(space, report)
    searcher = TreeSearcher(space) if isinstance(space, Tree) else ListSearcher(space)
    return rounds.merges(searcher, len(space.clusters.means), report)


def point_space(start: Start, workers: Workers) -> tuple[Start, PointTree | Products]:
    """What counts is how many dimensions the data fills, so in between a tree is tried out."""
    n, d = start.clusters.means.shape
    only_tree = d <= SURELY_TREE or start.metric in NORMS
    if only_tree or d <= SURELY_PRODUCTS:
        start = _in_kd_order(start, workers)
        tree = PointTree(start, workers)
        if only_tree or batches_seconds(n, d, tree.seconds) < products_seconds("single", n, d):
            return start, tree
    return start, Products(start, workers)


def _mean_space(start: Start, method: str, workers: Workers) -> tuple[Start, Tree | Products]:
    n, d = start.clusters.means.shape
    if d <= SURELY_PRODUCTS:
        start = _in_kd_order(start, workers)
        tree = Tree(start, workers)
        if d <= SURELY_TREE or tree_seconds(method, n, tree.seconds) < products_seconds(
            method, n, d
        ):
            return start, tree
    return start, Products(start, workers)


def _in_kd_order(start: Start, workers: Workers) -> Start:
    """Neighbours in space are then neighbours in every array."""
    return start.reordered(kd_order(start.clusters.means, start.clusters.parent, workers))
