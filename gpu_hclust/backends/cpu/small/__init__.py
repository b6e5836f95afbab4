"""The engines for inputs that stay in cache, matrix or rows. This module imports no compiler."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ...._config import setting
from ...._job import Job, Plan
from ....kernels.cpu.layout import CHUNK, square_length
from ....kernels.formulas.kinds import Fold
from ....kernels.formulas.methods import Method
from .. import costs, means

#: Takes an input and its number of rows.
Runner = Callable[..., np.ndarray | None]

SQUARE, PRIM = ALGORITHMS = "square", "prim"
TINY_ROWS = 400

_PRIM_DEPTH = 32  # longer rows are measured sooner in tiles, into a matrix
_TINY_TERMS, _TINY_DEPTH = 4_000_000, 500
_MOST_ROWS = 2000
_CALL_SECONDS = 3e-5
# Per pair, while the matrix is in the L2 cache. They double by `_DOUBLING_ROWS`.
_MERGE_SECONDS, _DOUBLING_ROWS = {"spanning": 1.2e-9, "chain": 3.3e-9, "generic": 3.2e-9}, 1800
_PRIM_PAIR_SECONDS, _PRIM_TERM_SECONDS = 0.4e-9, 0.1e-9
_LONGEST_ROW_SECONDS = 0.01  # Ctrl-C waits for a few rows
_LONGEST_PRIM_SECONDS = 0.03  # and for all of this engine


def is_tiny(n: int, depth: int) -> bool:
    """Whether nothing else can finish first. A few wide rows are mostly padding, so SciPy can."""
    return n <= TINY_ROWS and n * n * depth <= _TINY_TERMS and depth <= _TINY_DEPTH


def is_sure(backend: str) -> bool:
    """Whether a tiny job is bound to come here, so that no other plan need be weighed."""
    wanted = backend == "cpu" or (backend == "auto" and not costs.loading_seconds())
    return wanted and not setting("memory_limit")


def prim_depth_for(method: Method | None, formula: object) -> int:
    """The longest rows that `PRIM` takes, or -1."""
    single = method is not None and method.order == "spanning"
    return _PRIM_DEPTH if single and isinstance(formula, Fold) else -1


def suits_prim(job: Job) -> bool:
    return costs.depth(job) <= prim_depth_for(job.method, job.distance and job.distance.formula)


def plan(job: Job, threads: int) -> Plan | None:
    return _prim_plan(job) if suits_prim(job) else _square_plan(job, threads)


def _prim_plan(job: Job) -> Plan | None:
    depth = costs.depth(job)
    seconds = job.pairs * (_PRIM_PAIR_SECONDS + depth * _PRIM_TERM_SECONDS)
    if seconds > _LONGEST_PRIM_SECONDS:
        return None
    seconds += costs.loading_seconds() + _CALL_SECONDS
    host_bytes = costs.host_bytes(job, stored=False) + 8 * job.n * depth
    return Plan("cpu", PRIM, host_bytes, 0, seconds, "the rows fit in cache", True)


def _square_plan(job: Job, threads: int) -> Plan | None:
    assert job.method
    n, order = job.n, job.method.order
    if n > _MOST_ROWS or not costs.readable_in_place(job):
        return None
    per_distance = costs.seconds_per_distance(job)
    if job.distance and (not job.distance.metric or n * per_distance > _LONGEST_ROW_SECONDS):
        return None
    per_pair = per_distance / threads + _MERGE_SECONDS[order] * (1 + (n / _DOUBLING_ROWS) ** 2)
    seconds = (
        costs.loading_seconds() + _CALL_SECONDS + costs.layout_seconds(job) + job.pairs * per_pair
    )
    # The rows take over when a distance is out of range, and they need less.
    host_bytes = 8 * square_length(n) + costs.host_bytes(job, stored=False)
    if is_tiny(n, costs.depth(job)):  # its rows are copied whole, and padded more
        host_bytes += 16 * (n + CHUNK) * costs.depth(job)
    # So small a matrix may stand in for the engines that need none.
    linear = n <= TINY_ROWS and (order == "spanning" or means.covers(job))
    return Plan("cpu", SQUARE, host_bytes, 0, seconds, "the whole matrix fits in cache", linear)


@functools.cache
def engine() -> Any:
    """Imported late, as it loads numba, and once, as even a repeated import slows a small job."""
    from . import running

    return running
