"""Build the `Source` of a job's distances, and fill a condensed matrix from it."""

from __future__ import annotations

import time
from collections.abc import Iterator

import numpy as np

from ..._arrays import to_host
from ..._job import Job
from ..._progress import Report
from ...kernels.cpu.layout import CHUNK, padded
from ...kernels.cpu.machine import aligned, has_fused_add
from ...kernels.cpu.matrix import Matrix, fill_triangle
from ...kernels.cpu.points import Points
from ...kernels.cpu.source import BAND, Source
from ...kernels.cpu.sparse import SparsePoints
from ...kernels.formulas.grid import exact_shortcut
from ...kernels.formulas.kinds import Fold, SparseFold
from . import costs
from .workers import Workers

Area = tuple[int, int, int, int]

_WORTH_A_CHECK = 2e7  # terms; for fewer, a second kernel would not repay its loading
_SECONDS_PER_AREA = 4e-3
_BAND_BYTES = 200_000  # a band's points should stay in the L2 cache while the columns pass
_BAND_ROWS, _TILE_COLUMNS = 64, 256


def on_demand(job: Job) -> Source:
    """The distances where they are: in the caller's matrix, or implied by the observations."""
    if job.distance is None:
        return Matrix(to_host(job.data), job.n)
    assert job.distance.formula
    if isinstance(job.distance.formula, SparseFold):
        return SparsePoints(job.distance.formula, job.data, costs.seconds_per_distance(job))
    rows, vector = job.distance.operands(job.data)
    formula, rows = job.distance.formula, to_host(rows)
    if isinstance(formula, Fold) and job.pairs * job.d > _WORTH_A_CHECK and has_fused_add():
        formula = exact_shortcut(formula, rows)
    return Points(formula, rows, vector, costs.seconds_per_distance(job))


def paced(job: Job) -> Source:
    """`on_demand`, with the price of a caller's own metric taken by the clock.

    Work is sliced by that price, and a dear metric would keep Ctrl-C waiting for minutes.
    """
    source = on_demand(job)
    if job.distance and job.distance.metric is None:
        out, tile = np.empty(1), aligned((BAND, CHUNK))
        for rows in (0, BAND):  # the first turn only loads the kernel
            start = time.perf_counter()
            fill_triangle(source.record, 2, out, (0, rows, 0, CHUNK), tile)
        seconds = (time.perf_counter() - start) / (BAND * min(job.n, CHUNK))
        source.seconds_per_pair = max(source.seconds_per_pair, seconds)
    return source


def fill_condensed(job: Job, out: np.ndarray, workers: Workers, report: Report) -> None:
    if job.distance and job.distance.formula:
        _compute(job, out, workers, report)
        return
    position = 0
    for piece in job.distance.scipy_rows(job.data) if job.distance else _given_rows(job):
        out[position : position + len(piece)] = piece
        position += len(piece)
        report(position / len(out))


def _given_rows(job: Job) -> Iterator[np.ndarray]:
    if job.layout == "square":
        return (to_host(job.data[i, i + 1 :]) for i in range(job.n - 1))
    return (to_host(job.data[i : i + 2**22]) for i in range(0, job.pairs, 2**22))


def _compute(job: Job, out: np.ndarray, workers: Workers, report: Report) -> None:
    source = paced(job)
    band = min(_BAND_ROWS, max(1, _BAND_BYTES // (8 * costs.depth(job) * 2 * BAND)) * 2 * BAND)

    def fill(area: Area) -> None:
        fill_triangle(source.record, job.n, out, area, aligned((band, _TILE_COLUMNS)))

    workers.each(fill, _areas(source, band), lambda area: report(1 - (1 - area[0] / job.n) ** 2))


def _areas(source: Source, band: int) -> Iterator[Area]:
    """Rectangles of similar cost that cover the upper triangle, from the top."""
    pairs, end = _SECONDS_PER_AREA / source.seconds_per_pair, padded(source.n)
    last, top = -(-source.n // BAND) * BAND, 0
    while top < last:
        first = top // CHUNK * CHUNK
        rows = max(1, int(pairs / (end - first) / band)) * band
        columns = padded(max(1, int(pairs / band)))
        for left in range(first, end, columns):
            yield top, min(top + rows, last), left, min(left + columns, end)
        top += rows
