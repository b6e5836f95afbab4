"""What a job would take on a GPU, worked out without opening one.

The times are estimates for a data-centre card, from latencies and bandwidths; none is measured.
"""

from __future__ import annotations

from dataclasses import replace

from ..._arrays import host_floats_bytes, on_device
from ..._job import Job, Plan
from ...kernels.formulas.kinds import Fold, RowFunction
from ..cpu.costs import depth
from .distances import BAND_CELLS, host_plan, is_ready_matrix, needs_host
from .driver import Device
from .engines import BYTES_PER_ROW
from .ingest import BLOCK_CELLS

PRIM_ON_POINTS = "prim without a matrix"

_COLD_SECONDS = 2.0  # CuPy's import, a context, NVRTC, and numba for the labelling
_CALL_SECONDS = 2e-3
_NUMBA_CUDA_SECONDS = 1.5
_BUS_BYTES_PER_SECOND = 8e9
_MATRIX_SECONDS_PER_PAIR = 4e-11
_TILE_SECONDS_PER_TERM = 1e-12
_UNTILED_SECONDS_PER_TERM = 4e-12
# By `Method.order`: the engine's name, and its latency for one merge.
_ENGINES = {
    "spanning": ("prim", 5e-6),
    "chain": ("nearest-neighbour chain", 11e-6),
    "generic": ("generic heap", 18e-6),
}
# Each of a dozen allocations is rounded up to a page, and the kernels' code needs room.
_SLACK_BYTES = 32 << 20


def plans(job: Job) -> list[Plan]:
    host, device, seconds = _input_costs(job)
    seconds += _CALL_SECONDS if Device.started else _COLD_SECONDS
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

    algorithm, per_merge = _ENGINES[job.method.order]
    host, device = host + 128 * job.n, device + BYTES_PER_ROW * job.n
    seconds += per_merge * job.n
    spanning = job.method.order == "spanning"
    matrix = 0 if spanning and is_ready_matrix(job) else 8 * job.pairs
    on_matrix = seconds + filling + _MATRIX_SECONDS_PER_PAIR * job.pairs
    reason = "the GPU merges on a condensed matrix"
    found = [Plan("cuda", algorithm, host + more_host, device + matrix, on_matrix, reason)]
    if spanning and isinstance(formula, Fold):
        seconds += _UNTILED_SECONDS_PER_TERM * terms
        reason = "the GPU computes each distance as it is needed"
        found.append(
            Plan("cuda", PRIM_ON_POINTS, host, device, seconds, reason, linear_memory=True)
        )
    return found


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
        work = job.pairs * job.d * (job.d if job.distance.name == "mahalanobis" else 1)
        # Only compiling tells whether a caller's function can run on the device.
        host = 0 if formula.builtin else host_plan(job).host_bytes
        return host, _NUMBA_CUDA_SECONDS + _UNTILED_SECONDS_PER_TERM * work
    plan = host_plan(job)
    # SciPy's rows go to the device one by one.
    streamed = formula is None and job.method and not job.sparse
    host = host_floats_bytes(job.data) + 8 * job.n * job.d if streamed else plan.host_bytes
    return host, plan.seconds + 8 * job.pairs / _BUS_BYTES_PER_SECOND
