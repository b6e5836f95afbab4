"""The CPU's engines on mean vectors, for `match_scipy=False`. This module imports no compiler."""

from __future__ import annotations

import numpy as np

from ...._job import Job, Plan
from ...._progress import Report
from ... import means
from .. import costs
from . import prices

#: By method, the engines that do not give SciPy's Z.
RELAXED = {
    "single": "boruvka",
    "ward": "rounds",
    "average": "rounds",
    "centroid": "cheapest-pair",
    "median": "cheapest-pair",
}
ALGORITHMS = frozenset(RELAXED.values())


def covers(job: Job) -> bool:
    if job.match_scipy or job.sparse or not (job.method and job.distance and job.distance.metric):
        return False
    in_tree = job.method.name == "single" and job.d <= prices.SURELY_PRODUCTS
    return means.covers(job) or (in_tree and job.distance.name in means.NORMS)


def plans(job: Job, threads: int, on_rows: Plan) -> list[Plan]:
    assert job.method
    if not covers(job):
        return []
    seconds = costs.start_up_seconds() + prices.core_seconds(job) / threads
    reason = "distances follow from the clusters' means, so no matrix is built"
    algorithm, host_bytes = RELAXED[job.method.name], prices.host_bytes(job, threads)
    return [Plan("cpu", algorithm, host_bytes, 0, seconds, reason, True)]


def merges(job: Job, plan: Plan, report: Report) -> tuple[np.ndarray, np.ndarray] | None:
    from . import engines

    return engines.merges(job, report)
