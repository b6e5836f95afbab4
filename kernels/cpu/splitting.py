"""Top-down clustering: split each cluster in two, until single rows are left.

The source's columns are moved so that a cluster is always a range of them, in input order. A
cluster's state lies at the index of its first column, so separate ranges can run on separate cores.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .blocks import survey
from .jit import helper, kernel
from .layout import BLOCK, CHUNK, padded
from .machine import shifted
from .source import Source, fill

#: A cluster needs its totals and reaches computed, is ready to split, or is part-way through.
STALE, READY, SPLITTING = 0, 1, 2
CLUSTER = np.dtype(
    [
        *[(name, np.int64) for name in ("end", "phase", "moved", "surveyed_size")],
        *[(name, np.float64) for name in ("diameter", "surveyed_diameter")],
    ]
)
# Gains closer than this, relative to their terms, are tied: sums differ with their order.
_TIE = 1e-12
# Totals are kept by subtraction, which loses precision once far-away rows have left.
_MOST_SHRINKAGE = 16.0


class Division(NamedTuple):
    record: np.ndarray
    #: All that moves with a column: the source's words, `row`, `total` and `reach`.
    words: tuple[np.ndarray, ...]
    diana: bool
    clusters: np.ndarray
    #: Each column's input row.
    row: np.ndarray
    #: The sum of a column's distances within its cluster.
    total: np.ndarray
    #: No later column of the cluster is farther away than this.
    reach: np.ndarray
    #: The sum of the distances to the group that is leaving; infinite for that group's members.
    near: np.ndarray
    #: The diameter and the size of the cluster that was split just before each column.
    height: np.ndarray
    size: np.ndarray


class Scratch(NamedTuple):
    """One thread's buffers. The first three have a cell per column."""

    distances: np.ndarray
    origin: np.ndarray
    spare: np.ndarray
    tile: np.ndarray


def make_division(source: Source, diana: bool) -> Division:
    n = source.n
    clusters = np.zeros(n, CLUSTER)
    clusters["end"][0] = n
    row, size = np.arange(n), np.zeros(n, np.int64)
    total, reach, near, height = np.zeros((4, n))
    words = (*source.words(), *(v.view(np.uint64).reshape(n, 1, 1) for v in (row, total, reach)))
    return Division(source.record, words, diana, clusters, row, total, reach, near, height, size)


def make_scratch(n: int, tile: np.ndarray) -> Scratch:
    return Scratch(np.empty(padded(n)), np.empty(n, np.int64), np.empty(n, np.uint64), tile)


@kernel
def advance(work: Division, scratch: Scratch, lo: int, stop: int, budget: int) -> None:
    """Split the clusters from `lo` to `stop`, for about `budget` distances.

    A stale cluster that exceeds the budget on its own is left for the caller to survey.
    """
    spent = 0
    while lo < stop and spent < budget:
        cluster = work.clusters[lo]
        hi = cluster.end
        m = hi - lo
        if m == 1 or (cluster.phase == STALE and m * m > 2 * budget):
            lo = hi
        elif cluster.phase == STALE:
            for j in range(lo, hi):
                work.total[j] = work.reach[j] = 0.0
            survey(work.record, (lo, hi, lo, hi), work.total, work.reach, scratch.tile)
            cluster.phase, cluster.surveyed_size = READY, 0
            spent += m * (m + CHUNK) // 2
        elif cluster.phase == READY:
            spent += _begin(work, scratch, lo, hi, budget) * (m + CHUNK)
        elif work.diana and cluster.diameter > 0.0 and _move_one(work, scratch, lo, hi):
            spent += m + CHUNK
        else:
            _divide(work, scratch, lo, hi)
            spent += 4 * m


@helper
def _measure(work: Division, scratch: Scratch, x: int, lo: int, hi: int) -> None:
    """Set `scratch.distances[lo:hi]` to the distances from column x."""
    last = (hi + CHUNK - 1) & -CHUNK
    for j in range(lo & -CHUNK, last, BLOCK):
        fill(work.record[0], x, 1, j, min(j + BLOCK, last), shifted(scratch.distances, j), 0)
    scratch.distances[x] = 0.0


@helper
def _rescan(work: Division, scratch: Scratch, i: int, hi: int) -> int:
    """Make `reach[i]` exact, and return the first column that is so far away."""
    _measure(work, scratch, i, i, hi)
    distances, farthest, reach = scratch.distances, i, 0.0
    for j in range(i + 1, hi):
        if distances[j] > reach:
            farthest, reach = j, distances[j]
    work.reach[i] = reach
    return farthest


@helper
def _farthest_pair(work: Division, scratch: Scratch, lo: int, hi: int, most: int) -> Any:
    """The first such pair, and the rows rescanned to find it; -1 if that takes over `most`."""
    a = lo
    for i in range(lo, hi):
        if work.reach[i] > work.reach[a]:
            a = i
    b, scans = _rescan(work, scratch, a, hi), 1
    for i in range(lo, hi):
        if work.reach[i] > work.reach[a] or (work.reach[i] == work.reach[a] and i < a):
            if scans > most:
                return -1, -1, scans
            j, scans = _rescan(work, scratch, i, hi), scans + 1
            if work.reach[i] > work.reach[a] or (work.reach[i] == work.reach[a] and i < a):
                a, b = i, j
    return a, b, scans


@helper
def _begin(work: Division, scratch: Scratch, lo: int, hi: int, budget: int) -> int:
    """Find the diameter and the first rows to leave. Returns the rows of distances computed."""
    cluster, m = work.clusters[lo], hi - lo
    a, b, scans = _farthest_pair(work, scratch, lo, hi, min(m // 8, budget // m))
    if cluster.surveyed_size == 0:
        cluster.surveyed_size, cluster.surveyed_diameter = m, work.reach[a]
    shrunk = 0.0 < work.reach[a] * _MOST_SHRINKAGE < cluster.surveyed_diameter
    if a < 0 or (work.diana and shrunk):
        cluster.phase = STALE
        return scans
    cluster.phase, cluster.diameter, cluster.moved = SPLITTING, work.reach[a], 0
    for j in range(lo, hi):
        work.near[j] = 0.0
    if cluster.diameter <= 0.0:  # equal rows: halving them keeps the tree shallow
        for j in range(lo + m // 2, hi):
            work.near[j] = np.inf
    elif not work.diana:
        _take_nearer(work, scratch, lo, hi, a, b)
    return scans + 2


@helper
def _take_nearer(work: Division, scratch: Scratch, lo: int, hi: int, a: int, b: int) -> None:
    """Mark the columns that are strictly nearer to b than to a."""
    distances = scratch.distances
    _measure(work, scratch, a, lo, hi)
    for j in range(lo, hi):
        work.near[j] = distances[j]
    _measure(work, scratch, b, lo, hi)
    for j in range(lo, hi):
        work.near[j] = np.inf if distances[j] < work.near[j] else 0.0
    work.near[a], work.near[b] = 0.0, np.inf


@helper
def _move_one(work: Division, scratch: Scratch, lo: int, hi: int) -> bool:
    """DIANA's step: move the column whose mean distance falls most by moving, if any does."""
    cluster, total, near = work.clusters[lo], work.total[lo:hi], work.near[lo:hi]
    others, moved = hi - lo - cluster.moved - 1, max(cluster.moved, 1)
    if others == 0:
        return False
    # The difference of the two means, multiplied out. The first move takes the largest total.
    tie = _TIE * cluster.diameter * others * moved
    x, bar = -1, tie if cluster.moved else -np.inf
    for j in range(hi - lo):
        gain = (total[j] - near[j]) * moved - near[j] * others
        if gain > bar:
            x, bar = j, gain + tie
    if x < 0:
        return False
    _measure(work, scratch, lo + x, lo, hi)
    distances = scratch.distances[lo:hi]
    for j in range(hi - lo):
        near[j] += distances[j]
    near[x] = np.inf
    cluster.moved += 1
    return True


@helper
def _divide(work: Division, scratch: Scratch, lo: int, hi: int) -> None:
    """Make the marked columns one cluster and the others another."""
    # The first column never moves. A tile overlaps its neighbours' columns while they are moved,
    # and input row 0 paired with itself would lie outside a condensed matrix.
    marked_first, mid, end = work.near[lo] == np.inf, lo, lo
    for marked in (marked_first, not marked_first):
        mid = end
        for j in range(lo, hi):
            if (work.near[j] == np.inf) == marked:
                work.total[j] -= work.near[j]
                scratch.origin[end], end = j, end + 1
    for panels in work.words:
        _permute_panels(panels, scratch, lo, hi)
    parent = work.clusters[lo]
    work.height[mid], work.size[mid] = parent.diameter, hi - lo
    for start, stop, marked in ((mid, hi, not marked_first), (lo, mid, marked_first)):
        # A part that is most of its parent keeps the parent's totals and bounds, or peeling off
        # single rows would take cubic time. A splinter group has no totals.
        most = 4 * (stop - start) > 3 * parent.surveyed_size and not (work.diana and marked)
        part = work.clusters[start]
        part.end, part.phase = stop, READY if most or parent.diameter <= 0.0 else STALE
        part.surveyed_size, part.surveyed_diameter = parent.surveyed_size, parent.surveyed_diameter


@helper
def _permute_panels(panels: np.ndarray, scratch: Scratch, lo: int, hi: int) -> None:
    _, depth, side = panels.shape
    cells, lane = shifted(panels, 0), side - 1
    while lo < hi and scratch.origin[lo] == lo:
        lo += 1
    for k in range(depth):
        for j in range(lo, hi):
            i = scratch.origin[j]
            scratch.spare[j] = cells[(i & ~lane) * depth + k * side + (i & lane)]
        for j in range(lo, hi):
            cells[(j & ~lane) * depth + k * side + (j & lane)] = scratch.spare[j]
