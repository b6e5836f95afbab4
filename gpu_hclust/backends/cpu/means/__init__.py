"""The CPU's engines on mean vectors, for `match_scipy=False`. This module imports no compiler."""

from __future__ import annotations

import numpy as np

from ...._job import Job, Plan
from ...._progress import Report
from ...means import covers
from .. import costs
from . import prices

__all__ = ["ALGORITHMS", "covers", "merges", "plan"]

ALGORITHMS = {
    "single": "boruvka",
    "ward": "rounds",
    "average": "rounds",
    "centroid": "cheapest-pair",
    "median": "cheapest-pair",
}


def plan(job: Job, threads: int) -> Plan:
    assert job.method
    seconds = costs.start_up_seconds() + prices.core_seconds(job) / threads
    reason = "distances follow from the clusters' means, so no matrix is built"
    algorithm, host_bytes = ALGORITHMS[job.method.name], prices.host_bytes(job, threads)
    return Plan("cpu", algorithm, host_bytes, 0, seconds, reason, True)


def merges(job: Job, report: Report) -> tuple[np.ndarray, np.ndarray]:
    from . import engines

    return engines.merges(job, report)
