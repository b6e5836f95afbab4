"""The CPU's engines on mean vectors. This module imports no compiler."""

from __future__ import annotations

import numpy as np

from ...._job import Job, Plan
from ...._progress import Report
from ....kernels.formulas.kinds import Fold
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
#: Single linkage with SciPy's Z. It hands over to Prim's algorithm on rows if most distances tie.
MATCHING = "boruvka+prim"
ALGORITHMS = frozenset([*RELAXED.values(), MATCHING])


def covers(job: Job) -> bool:
    if job.match_scipy or job.sparse or not (job.method and job.distance and job.distance.metric):
        return False
    in_tree = job.method.name == "single" and job.d <= prices.SURELY_PRODUCTS
    return means.covers(job) or (in_tree and job.distance.name in means.NORMS)


def can_match(job: Job) -> bool:
    """Whether the search's costs are known to lie within rounding of SciPy's distances."""
    if not (job.match_scipy and job.method and job.method.name == "single" and job.distance):
        return False
    if not isinstance(job.distance.formula, Fold) or job.distance.params:
        return False
    in_tree = job.distance.name in means.NORMS and job.d <= prices.SURELY_PRODUCTS
    return in_tree or job.distance.name in ("euclidean", *means.SQUARES)


def plans(job: Job, threads: int, on_rows: Plan) -> list[Plan]:
    assert job.method
    if can_match(job):
        algorithm = MATCHING
        host_bytes = max(prices.matching_bytes(job, threads), on_rows.host_bytes)
        reason = "a search finds the few distances that SciPy's order depends on"
    elif covers(job):
        algorithm, host_bytes = RELAXED[job.method.name], prices.host_bytes(job, threads)
        reason = "distances follow from the clusters' means, so no matrix is built"
    else:
        return []
    seconds = costs.start_up_seconds() + prices.CALL_SECONDS + prices.core_seconds(job) / threads
    return [Plan("cpu", algorithm, host_bytes, 0, seconds, reason, True)]


def merges(job: Job, plan: Plan, report: Report) -> tuple[np.ndarray, np.ndarray]:
    from . import engines, matching

    return (matching if plan.algorithm == MATCHING else engines).merges(job, report)
