"""What a job would take on a GPU, worked out without opening one.

The times are estimates for a data-centre card, from latencies and bandwidths; none is measured.
"""

from __future__ import annotations

import functools
from dataclasses import replace

from ..._arrays import host_floats_bytes, on_device
from ..._job import Job, Plan
from ...kernels.formulas.kinds import Fold, RowFunction
from .. import means
from ..cpu.costs import depth, start_up_seconds
from . import layout, prices
from .distances import (
    BAND_CELLS,
    band_rows,
    host_plan,
    is_ready_matrix,
    linear_host_plan,
    needs_host,
)
from .driver import Device
from .engines import BYTES_PER_ROW
from .ingest import BLOCK_CELLS

PRIM_ON_POINTS = "prim without a matrix"
ROUNDS, ROWS = "rounds on a matrix", "boruvka on rows"
ON_MEANS = {"single": "boruvka on means", "ward": "rounds on means", "average": "rounds on means"}

_COLD_SECONDS = 2.0  # CuPy's import, a context, NVRTC, and numba for the labelling
_CALL_SECONDS = 2e-3
_NUMBA_CUDA_SECONDS = 1.5
_BUS_BYTES_PER_SECOND = 8e9
_MATRIX_SECONDS_PER_PAIR = 4e-11
_TILE_SECONDS_PER_TERM = 1e-12
_UNTILED_SECONDS_PER_TERM = 4e-12
_LOOPS = {"spanning": "prim", "chain": "nearest-neighbour chain", "generic": "generic heap"}
# On normal data: entries that the rounds touch for each pair, and pairs searched for each n².
_ROUNDS_ENTRIES, _SEARCHED_PAIRS = 8, 1.7
_ROUNDS_BYTES_PER_ROW, _LISTS_HOST_BYTES_PER_ROW = 160, 400
# Each of a dozen allocations is rounded up to a page, and the kernels' code needs room.
_SLACK_BYTES = 32 << 20


def plans(job: Job) -> list[Plan]:
    host, device, seconds = _input_costs(job)
    seconds += _start_seconds(job)
    formula = job.distance.formula if job.distance else None
    terms = job.pairs * depth(job)
    more_host, filling = 0, _TILE_SECONDS_PER_TERM * terms
    if job.distance and not isinstance(formula, Fold):
        more_host, filling = _function_costs(job)

    if job.method is None:
        device += 8 * min(job.pairs, max(BAND_CELLS, job.n))
        seconds += filling + 8 * job.pairs / _BUS_BYTES_PER_SECOND
        host += max(more_host, 8 * job.pairs)
        return [Plan("cuda", "distance tiles", host, device, seconds, "the GPU finishes first")]

    n, order = job.n, job.method.order
    host, device = host + 128 * n, device + BYTES_PER_ROW * n
    looping = seconds + prices.MERGE_SECONDS[order] * n
    matrix = 0 if order == "spanning" and is_ready_matrix(job) else _matrix_bytes(job)
    on_matrix = looping + filling + _MATRIX_SECONDS_PER_PAIR * job.pairs
    reason = "the GPU merges on a condensed matrix"
    found = [Plan("cuda", _LOOPS[order], host + more_host, device + matrix, on_matrix, reason)]
    if order == "spanning" and isinstance(formula, Fold):
        looping += _UNTILED_SECONDS_PER_TERM * terms
        reason = "the GPU computes each distance as it is needed"
        found.append(Plan("cuda", PRIM_ON_POINTS, host, device, looping, reason, True))
    if job.match_scipy:
        return found

    if order == "chain":
        seconds += filling + _rounds_seconds(n) + _ROUNDS_ENTRIES * prices.ENTRY_SECONDS * job.pairs
        device += matrix + _ROUNDS_BYTES_PER_ROW * n
        reason = "the GPU merges all mutually nearest pairs at once, on a condensed matrix"
        found.append(Plan("cuda", ROUNDS, host + more_host + 80 * n, device, seconds, reason))
    elif order == "spanning" and isinstance(formula, RowFunction):
        found.append(_on_rows(job, formula, host, device, seconds))
    if job.method.name in ON_MEANS and means.covers(job):
        found.append(_on_means(job, job.method.name))
    return found


def _start_seconds(job: Job) -> float:
    if job.method and not job.match_scipy:
        # Backends break ties differently here, so what is loaded already must not sway `auto`.
        return _COLD_SECONDS + start_up_seconds()
    return _CALL_SECONDS if Device.started else _COLD_SECONDS


def _matrix_bytes(job: Job) -> int:
    if not job.float32:
        return 8 * job.pairs
    detour = job.distance and isinstance(job.distance.formula, RowFunction)
    return 4 * job.pairs + (8 * min(job.pairs, max(BAND_CELLS, job.n)) if detour else 0)


@functools.lru_cache
def _rounds_seconds(n: int) -> float:
    """The latency of all rounds. On normal data, each leaves nine tenths of the clusters."""
    return 10 * prices.round_seconds(n) + 6 * max(0, n.bit_length() - 7) * prices.round_seconds(0)


def _on_means(job: Job, method: str) -> Plan:
    n, d = job.n, job.d
    searching = _SEARCHED_PAIRS * n * n * prices.pair_seconds(d) + 4 * n * prices.list_seconds(d)
    crossing = 8 * n * d * (1 + on_device(job.data)) / _BUS_BYTES_PER_SECOND
    preparing = n * (2e-7 + 3e-9 * d)
    seconds = _start_seconds(job) + preparing + crossing + searching + _rounds_seconds(n)
    host = means.start_bytes(job) + _LISTS_HOST_BYTES_PER_ROW * n
    if job.distance and job.distance.name == "seuclidean":  # NumPy estimates the variances
        host += host_floats_bytes(job.data) + 8 * n * d
    device = layout.search_bytes(n, d) + BYTES_PER_ROW * n + min(_SLACK_BYTES, 4096 + n * n // 8)
    reason = "distances follow from the clusters' means, so the GPU holds no matrix"
    return Plan("cuda", ON_MEANS[method], host, device, seconds, reason, True)


def _on_rows(job: Job, formula: RowFunction, host: int, device: int, seconds: float) -> Plan:
    n = job.n
    host += _LISTS_HOST_BYTES_PER_ROW * n
    # Only compiling tells whether a caller's function can run on the device.
    if not formula.builtin and (fallback := linear_host_plan(job)):
        host = max(host, fallback.host_bytes)
    # A band of distances, and a heat for every 64 of them or for each lane of a row's warp.
    rows = min(n, band_rows(n))
    device += rows * (9 * n + 256 * layout.HEAT_BYTES) + (8 + 12 * layout.FOUND_WIDTH) * n
    seconds += _NUMBA_CUDA_SECONDS + 2 * _SEARCHED_PAIRS * _function_seconds(job)
    reason = "the GPU computes rows of distances as they are needed"
    return Plan("cuda", ROWS, host, device, seconds, reason, True)


def _function_seconds(job: Job) -> float:
    """For a compiled function of two rows to visit every pair."""
    assert job.distance
    terms = job.d * (job.d if job.distance.name == "mahalanobis" else 1)
    return _UNTILED_SECONDS_PER_TERM * terms * job.pairs


def _input_costs(job: Job) -> tuple[int, int, float]:
    """Host bytes, device bytes and seconds for getting the input to where the kernels read it."""
    if job.sparse:  # the host computes the distances, which then pass through in blocks
        job = replace(job, data=None, layout="condensed", distance=None)
    cells = job.n * job.d if job.distance else job.pairs if job.layout == "condensed" else job.n**2
    staging = 8 * min(max(cells, job.pairs), max(BLOCK_CELLS, job.n, job.d))
    host, device = 2 * staging, staging + min(_SLACK_BYTES, 4096 + job.pairs // 8)
    itemsize = 8 if job.data is None else job.data.itemsize
    crossing = 0 if on_device(job.data) else cells * itemsize
    if job.distance:
        metric = job.distance.metric
        vector = 8 * job.d * (job.d if metric and metric.name == "mahalanobis" else 2)
        device += 8 * job.n * (depth(job) + 1) + vector
        if metric and (metric.rows or metric.estimate):  # NumPy's step, and its temporaries
            host += host_floats_bytes(job.data) + 8 * cells + 4 * vector
            crossing += 16 * cells
    return host, device, crossing / _BUS_BYTES_PER_SECOND


def _function_costs(job: Job) -> tuple[int, float]:
    """Host bytes and seconds for distances that no tile kernel computes."""
    assert job.distance
    formula = job.distance.formula
    if isinstance(formula, RowFunction) and not needs_host(job):
        # Only compiling tells whether a caller's function can run on the device.
        host = 0 if formula.builtin else host_plan(job).host_bytes
        return host, _NUMBA_CUDA_SECONDS + _function_seconds(job)
    plan = host_plan(job)
    # SciPy's rows go to the device one by one.
    streamed = formula is None and job.method and not job.sparse
    host = host_floats_bytes(job.data) + 8 * job.n * job.d if streamed else plan.host_bytes
    return host, plan.seconds + 8 * job.pairs / _BUS_BYTES_PER_SECOND
