"""SciPy itself: the same result with nothing to compile, which wins on small, one-off jobs."""

from __future__ import annotations

import math
import time

import numpy as np

from .._arrays import host_floats, host_floats_bytes
from .._job import Job, Plan
from .._originals import original
from .._progress import Report
from .._scipy_build import scipy_has
from ..kernels.formulas.kinds import Fold
from . import by_rows, cpu

_SECONDS_PER_PAIR = 20e-9
_SECONDS_PER_TERM = 0.35e-9
_SECONDS_PER_BIT = 1.5e-9
_SECONDS_PER_CALL = 0.7e-6

_seconds_spent = 0.0


def why_unavailable() -> str | None:
    return None


def free_device_bytes(job: Job) -> int:
    return 0


def plans(job: Job) -> list[Plan]:
    if job.sparse or (job.weights is not None and job.method):
        return []
    if job.distance and job.distance.metric and not scipy_has(job.distance.name):
        return []
    # SciPy holds the distances, a working copy of them and a mask of the finite ones.
    host_bytes = (17 if job.method else 8) * job.pairs + host_floats_bytes(job.data) + 200 * job.n
    per_pair = _seconds_per_distance(job) + (_SECONDS_PER_PAIR if job.method else 0.0)
    # Counting earlier calls moves a loop of small jobs to our kernels once they would have paid.
    seconds = 2e-4 + per_pair * job.pairs + _seconds_spent
    # A call must break ties in the same way whether or not our kernels happen to be loaded.
    if not job.match_scipy and not cpu.follows_scipy(job):
        seconds = math.inf
    return [Plan("scipy", "scipy", host_bytes, 0, seconds, "SciPy needs no start-up")]


def linkage(job: Job, plan: Plan, report: Report) -> np.ndarray:
    from scipy.cluster import hierarchy

    global _seconds_spent
    assert job.method
    distances = pdist(job, plan, report)
    start = time.perf_counter()
    try:
        Z = original(hierarchy.linkage)(distances, job.method.name)
    except ValueError:
        Z = None
    _seconds_spent += time.perf_counter() - start
    if Z is not None and _is_tree(Z):
        return Z
    # Our own engine finds the valid tree, or the pair of rows that rules one out.
    del distances
    return cpu.linkage(job, min(cpu.plans(job), key=lambda p: p.host_bytes), report)


def pdist(job: Job, plan: Plan, report: Report) -> np.ndarray:
    from scipy.spatial import distance

    global _seconds_spent
    data = host_floats(job.data)
    if job.distance is None:
        return data if job.layout == "condensed" else distance.squareform(data, checks=False)
    if job.distance.metric is None:
        data = data.copy()  # a caller's function might write to its arguments
    start = time.perf_counter()
    with np.errstate(all="ignore"):
        result = original(distance.pdist)(
            data, job.distance.spec, **job.distance.estimated_params(data)
        )
    _seconds_spent += time.perf_counter() - start
    return result


def group_sums(job: Job, groups: np.ndarray, report: Report) -> np.ndarray:
    return by_rows.group_sums(job, groups, report)


def _seconds_per_distance(job: Job) -> float:
    if job.distance is None:
        return 0.0
    if isinstance(job.distance.formula, Fold):
        return job.d * (_SECONDS_PER_BIT if job.distance.formula.packed else _SECONDS_PER_TERM)
    own = job.distance.metric is None  # called from Python, jitted or not
    return cpu.costs.seconds_per_distance(job) + own * _SECONDS_PER_CALL


def _is_tree(Z: np.ndarray) -> bool:
    children = np.sort(Z[:, :2], axis=None)
    return bool(np.isfinite(Z).all()) and np.array_equal(children, np.arange(2 * len(Z)))
