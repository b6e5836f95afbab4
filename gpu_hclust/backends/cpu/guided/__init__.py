"""Ward, centroid and median with SciPy's bits and no matrix. This module imports no compiler."""

from __future__ import annotations

import numpy as np

from ...._job import Job, Plan
from ...._progress import Report
from ....kernels.formulas.kinds import Fold
from .. import costs
from . import prices

#: By order. These keep to linear memory whatever the data.
STRICT = {"chain": "guided-chain", "generic": "guided-generic"}
#: These hand over to the engine on rows if most distances prove tied.
FLEXIBLE = {order: f"{name}/{order}" for order, name in STRICT.items()}
ALGORITHMS = (*STRICT.values(), *FLEXIBLE.values())
#: Smaller inputs are quicker on rows, and those fit in any memory.
LEAST_ROWS = 1200


def plans(job: Job, threads: int, on_rows: Plan) -> list[Plan]:
    assert job.method
    if job.n < LEAST_ROWS or not job.method.euclidean or not job.match_scipy:
        return []
    formula, order = job.distance and job.distance.formula, job.method.order
    if not isinstance(formula, Fold) or formula.weighted or job.weights is not None:
        return []
    host_bytes, seconds = prices.host_bytes(job, threads), prices.seconds(job, threads)
    seconds += costs.start_up_seconds()
    reason = "the means guide SciPy's merges, and its heights are recomputed without a matrix"
    worst = max(host_bytes, on_rows.host_bytes)
    return [
        Plan("cpu", FLEXIBLE[order], worst, 0, seconds, reason),
        Plan("cpu", STRICT[order], host_bytes, 0, seconds, reason, True),
    ]


def merges(job: Job, plan: Plan, report: Report) -> tuple[np.ndarray, np.ndarray]:
    from . import engine

    return engine.merges(job, plan.algorithm in FLEXIBLE.values(), report)
