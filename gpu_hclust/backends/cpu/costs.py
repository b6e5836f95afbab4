"""What the CPU engines cost, in time and in memory. Imports no compiler.

Times are per core, fitted to the benchmarks. They only have to rank the alternatives.
"""

from __future__ import annotations

import sys

import numpy as np

from ..._arrays import host_floats_bytes, on_device
from ..._job import Job
from ...kernels.cpu.layout import CELLS_PER_COPY, arena_length, padded
from ...kernels.formulas.kinds import Fold, RowFunction, SparseFold

_START_UP_SECONDS = 0.7  # importing numba and loading kernels from the disk cache
_CALL_SECONDS = 1e-4
_BYTES_PER_ROW = 260  # the table's vectors, the engine's state, Z and the sort
_BYTES_FIXED = 1 << 16
# By order: passes over the pairs when distances are computed on demand; seconds per pair to merge.
_PASSES = {"spanning": 1.15, "chain": 1.5, "generic": 2.2}
_MERGE_SECONDS = {"spanning": 0.6e-9, "chain": 4e-9, "generic": 7e-9}
_STEP_SECONDS = {"spanning": 2e-6, "chain": 4e-6, "generic": 6e-6}  # per merge, whatever the width
_WARD_SECONDS = 5e-9  # on top: its update is dear, and its even trees keep the most rows alive
_LAYOUT_SECONDS = 1.5e-9
_STORE_SECONDS = 9e-9  # to write a distance to fresh memory and read it back


def loading_seconds() -> float:
    return 0.0 if "gpu_hclust.kernels.cpu.jit" in sys.modules else _START_UP_SECONDS


def start_up_seconds() -> float:
    return _CALL_SECONDS + loading_seconds()


def depth(job: Job) -> int:
    """The words that a kernel reads per row."""
    formula = job.distance and job.distance.formula
    if isinstance(formula, SparseFold):
        return 1 + 2 * job.data.nnz // job.n
    return -(-job.d // 64) if isinstance(formula, Fold) and formula.packed else job.d


def seconds_per_distance(job: Job, tiled: bool = True) -> float:
    """A lone row is slower than a tile: each coordinate that it loads serves one pair."""
    if job.distance is None:
        return 1e-9 if tiled else 6e-9  # half of a lone row is a column, at a cache miss a cell
    formula = job.distance.formula
    if isinstance(formula, Fold):
        return 0.5e-9 + depth(job) * (0.08e-9 if tiled else 0.16e-9)
    if isinstance(formula, SparseFold):
        return 2e-9 + depth(job) * (0.25e-9 if formula.shared_only else 0.8e-9)
    if isinstance(formula, RowFunction):
        per_column = 15e-9 if formula.transcendental else 1e-9
        return 3e-9 + job.d * (0.15e-9 * job.d if formula.lanewise else per_column)
    return 1e-6 if job.distance.metric is None else 1e-9 * job.d


def layout_seconds(job: Job) -> float:
    """To copy the rows into panels. With few rows, the padding outweighs the distances."""
    return 0.0 if job.sparse else padded(job.n) * depth(job) * _LAYOUT_SECONDS


def core_seconds(job: Job, stored: bool) -> float:
    if job.method is None:
        return job.pairs * seconds_per_distance(job) + layout_seconds(job)
    if stored:
        distances = seconds_per_distance(job) + _STORE_SECONDS
    else:
        distances = seconds_per_distance(job, tiled=False) * _PASSES[job.method.order]
    merging = _MERGE_SECONDS[job.method.order] + _WARD_SECONDS * (job.method.name == "ward")
    fixed = job.n * _STEP_SECONDS[job.method.order] * min(1.0, job.n / 1000)
    return job.pairs * (distances + merging) + fixed + layout_seconds(job) + stored * _CALL_SECONDS


def share_of_distances(job: Job) -> float:
    """How much of a run on stored distances goes into computing them."""
    return job.pairs * seconds_per_distance(job) / core_seconds(job, stored=True)


def host_bytes(job: Job, stored: bool) -> int:
    cells = job.pairs if stored else 0
    if job.method:
        cells += arena_length(job.n, job.method.order, stored)
    return 8 * cells + _input_bytes(job, stored) + _BYTES_PER_ROW * job.n + _BYTES_FIXED


def readable_in_place(job: Job) -> bool:
    """Whether an engine can get each distance when it needs it."""
    if job.distance:
        return job.distance.formula is not None
    if job.data is None:
        return True
    dtype = job.data.dtype
    known = dtype.isnative and dtype.type not in (np.float16, np.longdouble)
    return known and not on_device(job.data) and job.data.flags.aligned


def _input_bytes(job: Job, stored: bool) -> int:
    """Copies of the input, in the kernels' layout and on the way there."""
    if job.distance is None:
        return 8 * min(job.pairs, 2**22) if stored else 0
    metric, cells = job.distance.metric, job.n * job.d
    if job.sparse:  # several orderings of the entries, or a few dense rows for SciPy
        return 100 * job.data.nnz + 40 * job.d + (0 if job.distance.formula else 1 << 24)
    if job.distance.formula is None:
        return 24 * cells + host_floats_bytes(job.data)
    total = 8 * padded(job.n) * depth(job) + (job.data.nbytes if on_device(job.data) else 0)
    total += 16 * min(job.n * depth(job), CELLS_PER_COPY + 16 * depth(job))  # blocks on the way
    if depth(job) < job.d:
        total = 2 * total + 2 * min(cells, 2**22)
    if metric and (metric.rows or metric.estimate):
        total += 8 * cells + host_floats_bytes(job.data)
    return total + (32 * job.d**2 if metric and "VI" in metric.parameters else 0)
