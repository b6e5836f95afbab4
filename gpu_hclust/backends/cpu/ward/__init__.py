"""Ward linkage with SciPy's bits and no matrix. This module imports no compiler."""

from __future__ import annotations

from dataclasses import replace

from ...._job import Job, Plan
from ....kernels.formulas.kinds import Fold
from .. import costs
from ..means import prices

#: Keeps to linear memory whatever the data.
STRICT = "guided-chain"
#: May hand over to the chain on rows, if most distances turn out to be tied.
FLEXIBLE = "guided-chain/chain"
#: Smaller inputs are quicker on rows, and those fit in any memory.
LEAST_ROWS = 500

_UPDATE_SECONDS = 2e-9  # per pair, to redo SciPy's updates
_BYTES_PER_ROW, _BYTES_PER_THREAD = 260, 1 << 20


def plans(job: Job, threads: int, on_rows: Plan) -> list[Plan]:
    formula = job.distance and job.distance.formula
    if not isinstance(formula, Fold) or formula.weighted or job.weights is not None:
        return []
    n, d = job.n, job.d
    heights = job.pairs * (costs.seconds_per_distance(job) + _UPDATE_SECONDS) / threads
    searches = 3 * n * min(prices.search_seconds(n, d), n / 2 * prices.row_seconds(d) / threads)
    seconds = costs.start_up_seconds() + 3e-3 + 2e-6 * n + searches + heights
    per_thread = _BYTES_PER_THREAD * (1 + n.bit_length() // 3) + 2048 * d + 50 * n
    host_bytes = prices.host_bytes(job, threads) + n * (16 * d + _BYTES_PER_ROW)
    reason = "the means guide SciPy's chain, and its heights are recomputed without a matrix"
    strict = Plan("cpu", STRICT, host_bytes + threads * per_thread, 0, seconds, reason, True)
    worst = max(strict.host_bytes, on_rows.host_bytes)
    # The sort of plans is stable, so the flexible one comes first wherever it fits.
    return [replace(strict, algorithm=FLEXIBLE, host_bytes=worst, linear_memory=False), strict]
