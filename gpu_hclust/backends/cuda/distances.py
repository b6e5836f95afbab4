"""Produce a job's condensed distances, on the device wherever that gives the promised bits."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ... import backends
from ..._arrays import on_device
from ..._job import Job, Plan
from ..._progress import Report, stage
from ...kernels.cuda.row_function import Binary, compile_band
from ...kernels.formulas.kinds import Fold, RowFunction
from . import ingest
from .driver import Buffer, Device
from .launches import NARROW, THREADS, covering, is_narrow, kernel, slices

#: Distances that `pdist` holds on the device at a time, unless one row has more.
BAND_CELLS = 1 << 24
_TILE = 64
_MOST_GRID_ROWS = 65_535
# Pairs times coordinates in a first launch: a few milliseconds on the slowest card.
_FIRST_TERMS = 1 << 24

#: Launches the kernel that stores rows [first, last) of the matrix at the start of a buffer.
Band = Callable[[int, int, Buffer], None]


class Points(NamedTuple):
    """A fold's operands on the device."""

    cells: Buffer
    weights: Buffer
    norms: Buffer


def row_start(n: int, i: int) -> int:
    """Where row i begins in the condensed matrix."""
    return i * (2 * n - i - 1) // 2


def is_ready_matrix(job: Job) -> bool:
    """Whether the input is already what a kernel reads as the matrix."""
    data = job.data
    if job.layout != "condensed" or not on_device(data):
        return False
    return data.dtype == np.float64 and data.flags.c_contiguous


def needs_host(job: Job) -> bool:
    """Whether it is known, without compiling, that the host has to compute the distances."""
    assert job.distance
    formula = job.distance.formula
    if not isinstance(formula, RowFunction):
        return not isinstance(formula, Fold)
    # Under fastmath, SciPy's result holds whatever order the host's compiler chose.
    options = getattr(formula.function, "targetoptions", {})
    return job.match_scipy and (formula.transcendental or bool(options.get("fastmath")))


def host_plan(job: Job) -> Plan:
    plans = backends.get("cpu").plans(replace(job, method=None))
    return min(plans, key=lambda plan: plan.seconds)


def load_points(device: Device, job: Job, fold: Fold, report: Report) -> Points:
    assert job.distance
    rows, vector = job.distance.operands(job.data)
    cells = ingest.transposed(device, rows, fold.packed, report)
    weights = device.upload(np.ascontiguousarray(vector, float))
    points = Points(cells, weights, device.empty(job.n, float))
    if fold.norm:
        row_norms = kernel(device, "distances.cu", "row_norms", fold)
        device.launch(row_norms, (covering(job.n),), THREADS, *points, job.n, job.d)
    return points


def build_matrix(device: Device, job: Job, report: Report) -> Buffer:
    """The condensed matrix, in device memory of its own."""
    matrix = device.empty(job.pairs, NARROW if job.float32 else float)
    if job.layout == "square":
        ingest.copy_upper(device, job.data, matrix, report)
    elif job.distance is None:
        ingest.copy_rows(device, job.data, matrix, report)
    elif job.distance.formula is None:
        staging = device.empty(job.n, float)
        for i, row in enumerate(job.distance.scipy_rows(job.data)):
            ingest.copy_floats(
                device, device.upload(row, staging), matrix.part(row_start(job.n, i))
            )
            report(row_start(job.n, i + 1) / job.pairs)
    elif band := band_kernel(device, job, stage(report, 0.0, 0.1)):
        most_rows = _MOST_GRID_ROWS
        if job.float32 and isinstance(job.distance.formula, RowFunction):
            band, most_rows = _narrowing(device, job, band), band_rows(job.n)
        for first, last in bands(job, most_rows, stage(report, 0.1, 1.0)):
            band(first, last, matrix.part(row_start(job.n, first)))
            device.synchronize()
    else:
        condensed = _on_host(job, stage(report, 0.0, 0.9))
        ingest.copy_rows(device, condensed, matrix, stage(report, 0.9, 1.0))
    return matrix


def _narrowing(device: Device, job: Job, band: Band) -> Band:
    """numba.cuda's kernels store float64, so their bands take a detour to a narrow matrix."""
    staging = device.empty(min(job.pairs, band_rows(job.n) * job.n), float)

    def narrow_band(first: int, last: int, out: Buffer) -> None:
        band(first, last, staging)
        cells = row_start(job.n, last) - row_start(job.n, first)
        ingest.copy_floats(device, staging.part(0, cells), out)

    return narrow_band


def to_host(device: Device, job: Job, report: Report) -> np.ndarray:
    """The condensed matrix on the host. The device holds only a band of it at a time."""
    band = band_kernel(device, job, stage(report, 0.0, 0.05))
    if band is None:
        return _on_host(job, report)
    out, most_rows = np.empty(job.pairs), band_rows(job.n)
    buffer = device.empty(min(job.pairs, most_rows * job.n), float)
    for first, last in bands(job, most_rows, stage(report, 0.05, 1.0)):
        piece = out[row_start(job.n, first) : row_start(job.n, last)]
        band(first, last, buffer)
        device.download(buffer.part(0, len(piece)), piece)
    return out


def band_rows(n: int) -> int:
    return min(_MOST_GRID_ROWS, max(1, BAND_CELLS // n))


def linear_host_plan(job: Job) -> Plan | None:
    """The CPU's fastest plan without a matrix."""
    plans = (plan for plan in backends.get("cpu").plans(job) if plan.linear_memory)
    return min(plans, key=lambda plan: plan.seconds, default=None)


def _on_host(job: Job, report: Report) -> np.ndarray:
    return backends.get("cpu").pdist(replace(job, method=None), host_plan(job), report)


def bands(job: Job, most_rows: int, report: Report) -> Iterator[tuple[int, int]]:
    # Part of a tile takes as long as the whole, so thinner bands would only repeat the work.
    tiled = job.distance and isinstance(job.distance.formula, Fold)
    fewest_rows = min(_TILE, most_rows) if tiled else 1
    # Only running a function tells what it costs.
    first, amounts = 0, slices(_FIRST_TERMS // (job.n * job.d) if tiled else 1, most_rows)
    while first < job.n - 1:
        rows = max(next(amounts), fewest_rows)
        last = min(job.n - 1, first + (rows // _TILE * _TILE or rows))
        yield first, last
        first = last
        report(row_start(job.n, last) / job.pairs)


def band_kernel(device: Device, job: Job, report: Report) -> Band | None:
    """Load the rows for a distance kernel; None if the host has to compute the distances."""
    assert job.distance
    formula = job.distance.formula
    if isinstance(formula, Fold):
        return _fold_band(device, job, formula, report)
    binary = compiled_function(device, job)
    return _function_band(device, job, device.linked_kernel(binary), report) if binary else None


def compiled_function(device: Device, job: Job, listed: bool = False) -> Binary | None:
    """None unless the metric is a function of two rows that the device can compute."""
    assert job.distance
    formula = job.distance.formula
    if not isinstance(formula, RowFunction) or needs_host(job):
        return None
    binary = compile_band(formula, device.capability, listed)
    return None if binary is None or (job.match_scipy and not binary.exact) else binary


def load_rows(device: Device, job: Job, report: Report) -> tuple[Any, ...]:
    """The arguments that a compiled function's kernel begins with."""
    assert job.distance
    rows, vector = job.distance.operands(job.data)
    cells, constants = device.empty(job.n * job.d, float), device.upload(np.array(vector, float))
    ingest.copy_rows(device, rows, cells, report)
    return cells, constants, *map(np.int64, (constants.size, job.n, job.d))


def _fold_band(device: Device, job: Job, fold: Fold, report: Report) -> Band:
    points = load_points(device, job, fold, report)

    def band(first: int, last: int, out: Buffer) -> None:
        tiles = kernel(device, "distances.cu", "distance_band", fold, narrow=is_narrow(out))
        grid = covering(job.n - first, _TILE), covering(last - first, _TILE)
        device.launch(tiles, grid, THREADS, *points, job.n, job.d, first, last, out)

    return band


def _function_band(device: Device, job: Job, pairs: Any, report: Report) -> Band:
    operands = load_rows(device, job, report)

    def band(first: int, last: int, out: Buffer) -> None:
        grid = covering(job.n - first - 1), last - first
        device.launch(pairs, grid, THREADS, *operands, np.int64(first), out)

    return band
