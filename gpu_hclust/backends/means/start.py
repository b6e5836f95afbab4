"""From a job to clusters of one point each, and from their merges back to the job's terms."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..._arrays import to_host
from ..._job import Job
from ...kernels.cpu.means.clusters import (
    AVERAGE,
    CENTROID,
    MEDIAN,
    RULES,
    WARD,
    Clusters,
    lift_parents,
    singletons,
)
from ...kernels.cpu.means.rows import find_originals, survey
from ...kernels.faults import NonFiniteDistance
from . import ANGULAR, NORMS, ROOTS

#: The clusters that each merge joined, and its cost or height.
Merges = tuple[np.ndarray, np.ndarray]

_CELLS_PER_BLOCK = 1 << 18
_SAMPLE = 63


@dataclass(frozen=True)
class Start:
    """One cluster for each distinct row. No cost between any clusters can overflow."""

    clusters: Clusters
    #: By cluster: the first input row that it stands for.
    rows: np.ndarray
    #: Pairs of equal input rows, which merge first.
    repeats: np.ndarray
    #: A point amid the bulk of the means, and a bound on any mean's distance from it.
    centre: np.ndarray
    extent: float
    metric: str

    def reordered(self, order: np.ndarray) -> Start:
        c, order = self.clusters, order.astype(np.intp)
        clusters = singletons(c.rule, c.means.take(order, axis=0), c.sizes.take(order))
        return replace(self, clusters=clusters, rows=self.rows.take(order))

    def raw_merges(self, pairs: np.ndarray, costs: np.ndarray) -> Merges:
        """What `to_linkage` takes, from the clusters' merges in the order in which they ran."""
        if self.clusters.rule in (WARD, AVERAGE):
            lift_parents(pairs, costs, np.zeros(len(self.rows)))
        if self.metric in ROOTS:
            heights = np.sqrt(costs)
        else:
            heights = np.minimum(costs / 2, 2.0) if self.metric in ANGULAR else costs
        pairs = self.rows.take(pairs)
        if self.clusters.rule not in (CENTROID, MEDIAN):
            order = nearly_sorting(heights)
            pairs, heights = pairs.take(order, axis=0), heights.take(order)
        if not len(self.repeats):
            return pairs, heights
        zeros = np.zeros(len(self.repeats))
        return np.concatenate([self.repeats, pairs]), np.concatenate([zeros, heights])


def prepare(job: Job) -> Start:
    """Raises `NonFiniteDistance` if the data spans so much that a cost could overflow."""
    assert job.method
    assert job.distance
    rule, sizes = RULES[job.method.name], np.ones(job.n) if job.weights is None else job.weights
    points, hashes = np.empty((job.n, job.d)), np.empty(job.n, np.uint32)
    box = np.array([[math.inf], [-math.inf]]).repeat(job.d, axis=1)
    with np.errstate(all="ignore"):
        rewrite = _rewriter(job)
        for block in _blocks(job.n, job.d):
            points[block] = to_host(job.data[block])
            rewrite(points[block], block.start)
            survey(points[block], box, hashes[block])
        widths = box[1] - box[0]
        extent = float(np.sqrt(np.square(widths).sum()))
        most = widths.sum() if job.distance.name in NORMS else 2 * extent * extent
        if not math.isfinite(most * max(sizes.sum(), 1.0) if rule == WARD else most):
            order = np.argsort(points[:, np.argmax(widths)])
            raise NonFiniteDistance(order[0], order[-1])
    centre = _median(points[:: 1 + job.n // _SAMPLE])
    rows, repeats, sizes = _drop_repeats(points, hashes, sizes)
    clusters = singletons(rule, points[: len(rows)], sizes)
    return Start(clusters, rows, repeats, centre, extent, job.distance.name)


def nearly_sorting(heights: np.ndarray) -> np.ndarray:
    """A stable order by all but the last bits, which leaves the real sort next to nothing to do.

    Sorting words that hold a height and its index is several times faster than a stable argsort.
    """
    index_bits = (1 << len(heights).bit_length()) - 1
    words = heights.view(np.int64) & ~index_bits
    words |= np.arange(len(words))
    words.sort()
    words &= index_bits
    return words


def _blocks(n: int, d: int) -> Iterator[slice]:
    step = max(1, _CELLS_PER_BLOCK // d)
    return (slice(lo, min(lo + step, n)) for lo in range(0, n, step))


def _median(rows: np.ndarray) -> np.ndarray:
    return np.sort(rows, axis=0)[len(rows) // 2]


def _rewriter(job: Job) -> Callable[[np.ndarray, int], None]:
    """A function that rewrites a block of rows in place, so that the metric is Euclidean."""
    assert job.method
    assert job.distance
    name, params = job.distance.name, job.distance.estimated_params(job.data)
    weights = 1 / params["V"] if "V" in params else params.get("w")
    scales = None
    if weights is not None:
        scales = {"cityblock": weights, "chebyshev": weights > 0}.get(name, np.sqrt(weights))
        if not np.isfinite(scales).all():
            raise NonFiniteDistance(0, 1)
    # Single linkage of unscaled rows only ever subtracts them, which is as exact anywhere.
    in_place = name in ANGULAR or (job.method.name == "single" and scales is None)
    origin = np.zeros(job.d) if in_place else _far_origin(job)

    def rewrite(rows: np.ndarray, first: int) -> None:
        if name == "correlation":
            rows -= np.average(rows, axis=1, weights=weights, keepdims=True)
        if origin.any():
            rows -= origin
        if scales is not None:
            rows *= scales
        if name in ANGULAR:
            norms = np.sqrt(np.einsum("ij,ij->i", rows, rows))
            if len(bad := first + np.flatnonzero(~np.isfinite(norms + 1 / norms))):
                raise NonFiniteDistance(bad[0], int(bad[0] == 0))
            rows /= norms[:, None]

    return rewrite


def _far_origin(job: Job) -> np.ndarray:
    """The median of each column whose bulk lies far from zero, and 0 for the others.

    Means lose digits far from the origin, but shifting other columns would cost their small values.
    """
    sample = to_host(job.data[:: 1 + job.n // _SAMPLE]).astype(np.float64)
    median = _median(sample)
    return np.where(np.abs(median) > 4 * _median(np.abs(sample - median)), median, 0.0)


def _drop_repeats(
    points: np.ndarray, hashes: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Move the distinct points to the front. Return their rows, the repeats and the new sizes."""
    n, d = points.shape
    table, originals = np.full(1 << (2 * n).bit_length(), -1, np.int32), np.empty(n, np.int32)
    for block in _blocks(n, d):
        find_originals(points, hashes, table, originals, block.start, block.stop)
    is_first = originals == np.arange(n, dtype=np.int32)
    rows, copies = np.flatnonzero(is_first), np.flatnonzero(~is_first)
    if not len(copies):
        return rows, np.empty((0, 2), np.int64), sizes.copy()
    for block in _blocks(len(rows), d):
        points[block] = points[rows[block]]
    return rows, np.column_stack([originals[copies], copies]), np.bincount(originals, sizes)[rows]
