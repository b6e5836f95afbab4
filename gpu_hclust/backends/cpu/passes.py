"""Reductions over all the distances, on all cores, with no matrix."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

import numpy as np

from ..._job import Job
from ..._progress import Report
from ...kernels.cpu import blocks
from ...kernels.cpu.blocks import Area
from ...kernels.cpu.layout import CHUNK, padded
from ...kernels.cpu.source import Source
from .. import by_rows
from . import costs, distances
from .workers import SLICE_SECONDS, Workers

_SECONDS_PER_AREA = 4e-3
_FEWEST_BLOCKS, _LEAST_SIDE = 32, 512


def group_sums(job: Job, groups: np.ndarray, report: Report) -> np.ndarray:
    if not costs.readable_in_place(job):
        return by_rows.group_sums(job, groups, report)
    source, sums = distances.paced(job), np.zeros((groups.max() + 1, job.n))
    # The areas settle the order of the sums, so their size must not follow the clock.
    price = costs.seconds_per_distance(job) if job.distance else source.seconds_per_pair
    groups, side = groups.astype(np.int64), area_side(price, job.n)

    def add(area: Area) -> None:
        blocks.add_group_sums(source.record, area, groups, sums, blocks.make_tile())

    with Workers() as workers:
        each_area(add, source, (0, job.n), side, workers, report)
    return sums


def area_side(seconds_per_pair: float, columns: int) -> int:
    longest = math.sqrt(_SECONDS_PER_AREA / seconds_per_pair)
    return padded(int(min(longest, max(_LEAST_SIDE, columns / _FEWEST_BLOCKS))) + 1)


def each_area(
    work: Callable[[Area], None],
    source: Source,
    span: tuple[int, int],
    side: int,
    workers: Workers,
    report: Report,
) -> None:
    """Cover the pairs within a range of columns, in rounds in which no two areas share a row.

    Each row then meets its areas in a fixed order, so sums repeat whatever the thread count.
    """
    lo, hi = span
    edges = [lo, *range(lo // CHUNK * CHUNK + side, hi, side), hi]
    count = len(edges) - 1
    dear = side * side * source.seconds_per_pair > SLICE_SECONDS
    for turn in range(count):
        partners = ((i, (turn - i) % count) for i in range(count))
        areas = [(edges[i], edges[i + 1], edges[j], edges[j + 1]) for i, j in partners if i <= j]
        steps = list(itertools.zip_longest(*map(blocks.tiles, areas))) if dear else [tuple(areas)]
        for done, step in enumerate(steps, 1):
            workers.each(work, filter(None, step))
            report((turn + done / len(steps)) / count)


def nearest(job: Job, count: int) -> np.ndarray:
    """For each row from `padded(count)` on, its nearest among the first `count`; -1 if none is."""
    source, first = distances.paced(job), padded(count)
    out = np.empty(job.n - first, np.int32)
    step = padded(int(_SECONDS_PER_AREA / source.seconds_per_pair / count) + 1)

    def search(lo: int) -> None:
        hi, found = min(lo + step, job.n), np.empty((2, step))
        blocks.find_nearest(source.record, count, (lo, hi), found, blocks.make_tile())
        out[lo - first : hi - first] = found[1, : hi - lo]

    with Workers() as workers:
        workers.each(search, range(first, job.n, step))
    return out
