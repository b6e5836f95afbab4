"""Run an engine that follows SciPy's sequence of merges, in slices, on all cores."""

from __future__ import annotations

import functools
import time
from typing import Any

import numpy as np

from ..._job import Job
from ..._progress import Report, stage
from ...kernels.cpu import chain, generic, spanning, sweep
from ...kernels.cpu.jit import kernel
from ...kernels.cpu.layout import CHUNK, arena_length, row_stride
from ...kernels.cpu.machine import aligned
from ...kernels.cpu.matrix import Triangle
from ...kernels.cpu.source import BAND, DEAD, Source
from ...kernels.cpu.squeeze import live_columns, row_waves, squeeze_columns, squeeze_rows
from ...kernels.cpu.table import Table, make_table
from ...kernels.faults import NonFiniteDistance
from . import costs, distances
from .workers import SLICE_SECONDS, Workers

_ENGINES: dict[str, Any] = {"spanning": spanning, "chain": chain, "generic": generic}
_compiled = functools.cache(kernel)
_SECONDS_PER_COLUMN = 1e-9  # of a sweep, besides the source's share
_SECONDS_PER_PART = 2e-6  # below this, handing a part to another core saves nothing
_SECONDS_PER_RANGE = 4e-3
_BOUNDS_SHARE = 0.15
_CELLS_PER_SQUEEZE = 1 << 20
_CELLS_PER_PAGE, _CELLS_PER_TOUCH, _CELLS_PER_OPENING = 512, 1 << 20, 1 << 22


def merges(job: Job, stored: bool, report: Report) -> tuple[np.ndarray, np.ndarray]:
    """The raw merges. `stored` computes all distances first rather than on demand."""
    assert job.method
    cells = arena_length(job.n, job.method.order, stored)
    with Workers() as workers:
        if stored:
            buffer, share = aligned((cells + job.pairs,)), costs.share_of_distances(job)
            distances.fill_condensed(job, buffer[cells:], workers, stage(report, 0, share))
            source: Source = Triangle(buffer, job.n)
            arena, report = buffer[:cells], stage(report, share, 1)
        else:
            source, arena = distances.paced(job), aligned((cells,))
        threads = min(workers.limit, _useful_parts(job.n, source))
        opened = arena if job.method.order == "spanning" else arena[:_CELLS_PER_OPENING]
        table = make_table(source, job.method.name, job.weights, opened, threads)
        _run(_ENGINES[job.method.order], table, arena, source, workers, report)
    return table.pairs, table.heights


def _useful_parts(columns: int, source: Source) -> int:
    seconds = columns * (source.seconds_per_pair + _SECONDS_PER_COLUMN)
    return max(1, min(int(seconds / _SECONDS_PER_PART), columns // (2 * CHUNK)))


def _run(
    engine: Any, table: Table, arena: np.ndarray, source: Source, workers: Workers, report: Report
) -> None:
    state, s, n = engine.start(table), table.state[0], source.n
    if engine is generic:
        _first_bounds(table, state, source, workers, stage(report, 0, _BOUNDS_SHARE))
        report = stage(report, _BOUNDS_SHARE, 1)
    columns = n
    steps = 1 + int(SLICE_SECONDS / 4 / (n * (source.seconds_per_pair + _SECONDS_PER_COLUMN)))
    while True:
        start = time.perf_counter()
        if len(table.posts) == 1:
            _compiled(engine.advance)(table, state, steps)
        else:
            _advance(engine, table, state, steps, _useful_parts(columns, source), workers)
        merged, _, squeeze_at, slots, touched, spare, fault_x, fault_y = s.item()
        if fault_x >= 0:
            raise NonFiniteDistance(table.row[fault_x], table.row[fault_y])
        if merged == n - 1:
            return
        elapsed = time.perf_counter() - start
        report(1 - (1 - merged / n) ** 2)
        if merged >= squeeze_at:
            _squeeze(engine, table, state, source, workers)
            columns = n - merged
        elif spare + slots - touched < 2:
            arena = source.shrink() if len(table.arena) == len(arena) else arena
            table = table._replace(arena=_open_more(arena, len(table.arena), workers))
            s["slots"] = len(table.arena) // table.sweep[0]["stride"]
        else:  # the cost of a caller's own metric is unknown, so slices adapt to the clock
            steps = 1 + int(steps * min(2.0, SLICE_SECONDS / elapsed))


def _open_more(arena: np.ndarray, start: int, workers: Workers) -> np.ndarray:
    """Threads that met fresh pages within a sweep would queue for them, so they are shared out."""
    stop = min(len(arena), start + max(_CELLS_PER_OPENING, start // 16))

    def touch(lo: int) -> None:
        arena[lo : min(lo + _CELLS_PER_TOUCH, stop) : _CELLS_PER_PAGE] = 0.0

    workers.each(touch, range(start, stop, _CELLS_PER_TOUCH))
    return arena[:stop]


def _first_bounds(
    table: Table, state: generic.Generic, source: Source, workers: Workers, report: Report
) -> None:
    n = source.n
    step = BAND * max(1, int(_SECONDS_PER_RANGE / (BAND * n * source.seconds_per_pair)))

    def bound(top: int) -> None:
        generic.first_bounds(table, state, top, min(top + step, n - 1))

    workers.each(bound, range(0, n - 1, step), lambda top: report(1 - (1 - top / n) ** 2))
    generic.build_heap(table, state)


def _advance(
    engine: Any, table: Table, state: Any, steps: int, parts: int, workers: Workers
) -> None:
    table.sweep[0]["parts"] = parts = min(parts, len(table.posts), workers.share)
    if parts == 1:
        _compiled(engine.advance)(table, state, steps)
        return
    advance = functools.partial(_compiled(engine.advance), table, state)
    serve = functools.partial(sweep.serve, table.sweep, table.posts)
    workers.lead(advance, steps, serve, table.posts, parts)


def _squeeze(engine: Any, table: Table, state: Any, source: Source, workers: Workers) -> None:
    live = live_columns(table)
    old, new = int(table.sweep[0]["stride"]), row_stride(len(live))
    offsets, step = live.astype(np.uint32), max(1, _CELLS_PER_SQUEEZE // old)

    def move(slots: np.ndarray) -> None:
        squeeze_rows(table.arena, slots, offsets, old, new)

    for wave in row_waves(table, new, step):
        workers.each(move, wave)
    _compiled(engine.renumber)(table, state, live, np.cumsum(table.born != DEAD) - 1)
    source.keep(live)
    squeeze_columns(table, live)
