"""Ward linkage with SciPy's bits and no matrix. This module imports no compiler."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from ...._job import Job, Plan
from ...._progress import Report
from ....kernels.formulas.kinds import Fold
from .. import costs
from ..means import prices

#: Keeps to linear memory whatever the data.
STRICT = "guided-chain"
#: Hands over to the chain on rows if searches prove slow, or most distances prove tied.
FLEXIBLE = "guided-chain/chain"
ALGORITHMS = (STRICT, FLEXIBLE)
#: Smaller inputs are quicker on rows, and those fit in any memory.
LEAST_ROWS = 2000

_UPDATE_SECONDS = 3e-9  # per pair, to redo SciPy's updates
_BYTES_PER_ROW = 260
_BLOCK_BYTES = 140_000


def plans(job: Job, threads: int, on_rows: Plan) -> list[Plan]:
    assert job.method
    if job.method.name != "ward" or not job.match_scipy or job.n < LEAST_ROWS:
        return []
    formula = job.distance and job.distance.formula
    if not isinstance(formula, Fold) or formula.weighted or job.weights is not None:
        return []
    n, d = job.n, job.d
    blocks = 2 * n.bit_length() + 6
    per_thread = blocks * _BLOCK_BYTES + 4096 * d + 50 * n
    host_bytes = prices.host_bytes(job, threads) + n * (24 * d + _BYTES_PER_ROW)
    host_bytes += threads * per_thread
    search = min(prices.worst_search_seconds(n, d), pass_seconds(job, threads))
    seconds = costs.start_up_seconds() + run_seconds(job, search, threads)
    reason = "the means guide SciPy's chain, and its heights are recomputed without a matrix"
    strict = Plan("cpu", STRICT, host_bytes, 0, seconds, reason, True)
    if d > prices.SURELY_PRODUCTS:
        return [strict]
    # Real data seldom fills its dimensions, so the tree is worth trying where it could well win.
    hopeful = costs.start_up_seconds() + run_seconds(job, min(search, 8e-6), threads)
    worst = max(host_bytes, on_rows.host_bytes)
    return [Plan("cpu", FLEXIBLE, worst, 0, hopeful, reason), strict]


def merges(job: Job, plan: Plan, report: Report) -> tuple[np.ndarray, np.ndarray] | None:
    """None if the engine on rows should take over."""
    from . import engine

    with suppress(engine.Unsuited):
        return engine.merges(job, plan.algorithm == FLEXIBLE, report)
    return None


def pass_seconds(job: Job, threads: int) -> float:
    """A search that meets every live cluster, on average."""
    return job.n / 2 * prices.row_seconds(job.d) / threads


def run_seconds(job: Job, search_seconds: float, threads: int) -> float:
    heights = job.pairs * (costs.seconds_per_distance(job) + _UPDATE_SECONDS) / threads
    return 3e-3 + job.n * (2e-6 + 3 * search_seconds) + heights
