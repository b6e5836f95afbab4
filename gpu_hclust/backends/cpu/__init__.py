"""The numba backend. Its kernels are imported, and compiled, only when a job runs."""

from __future__ import annotations

import functools
from contextlib import suppress
from typing import Any

import numpy as np

from ..._job import Job, Plan
from ..._progress import Report
from ...kernels.faults import Unsuited
from ..tree import to_linkage
from . import costs, guided, means, small
from .workers import Workers, thread_limit

#: Up to this depth, storing the distances would save little time and double the memory.
_SHALLOW = 16
#: Each offers `plans`, named in `ALGORITHMS`. Its `merges` may raise `Unsuited`.
_OFF_ROWS: tuple[Any, ...] = (guided, means)


def why_unavailable() -> str | None:
    return None


def free_device_bytes(job: Job) -> int:
    return 0


def plans(job: Job) -> list[Plan]:
    if job.method is None:
        return [_plan(job, "tiles", True, "distances are computed in tiles on all cores")]
    order, found = job.method.order, []
    if in_place := costs.readable_in_place(job):
        origin = "computed as they are needed" if job.distance else "read where they lie"
        found.append(_plan(job, order, False, f"distances are {origin}, so no matrix is built"))
    if not in_place or (order != "spanning" and costs.depth(job) > _SHALLOW):
        found.append(_plan(job, f"{order}+matrix", True, "distances are computed once and stored"))
    for family in _OFF_ROWS:
        found += family.plans(job, _threads(job), found[0])
    return found + list(filter(None, [small.plan(job, _threads(job))]))


def sure_plan(job: Job) -> Plan | None:
    """The plan for a tiny job, which no other can beat once our kernels are loaded."""
    return small.plan(job, 1) if job.method and small.is_tiny(job.n, costs.depth(job)) else None


def follows_scipy(job: Job) -> bool:
    """Whether the fastest engine for the job is one that gives SciPy's Z."""
    fastest = sure_plan(job) or min(plans(job), key=lambda plan: plan.seconds)
    return fastest.algorithm not in means.RELAXED.values()


def linkage(job: Job, plan: Plan, report: Report) -> np.ndarray:
    assert job.method
    if plan.algorithm in small.ALGORITHMS:
        Z = small.engine().linkage(job, report)
        if Z is not None:
            return Z
    for family in _OFF_ROWS:
        if plan.algorithm in family.ALGORITHMS:
            with suppress(Unsuited):
                pairs, heights = family.merges(job, plan, report)
                return to_linkage(pairs, heights, job.method)
    stored = plan.algorithm.endswith("+matrix")
    pairs, heights = _sequential().merges(job, stored, report)
    return to_linkage(pairs, heights, job.method)


def pdist(job: Job, plan: Plan, report: Report) -> np.ndarray:
    # The short way holds a whole square, which the plan has not allowed for.
    if small.is_sure("cpu") and small.engine().is_brief(job):
        return small.engine().at_once(job)
    from . import distances

    out = np.empty(job.pairs)
    with Workers() as workers:
        distances.fill_condensed(job, out, workers, report)
    return out


def group_sums(job: Job, groups: np.ndarray, report: Report) -> np.ndarray:
    from . import passes

    return passes.group_sums(job, groups, report)


@functools.cache
def _sequential() -> Any:
    from . import sequential

    return sequential


def _plan(job: Job, algorithm: str, stored: bool, reason: str) -> Plan:
    seconds = costs.start_up_seconds() + costs.core_seconds(job, stored) / _threads(job)
    linear = algorithm == "spanning"
    return Plan("cpu", algorithm, costs.host_bytes(job, stored), 0, seconds, reason, linear)


def _threads(job: Job) -> int:
    return 1 if job.n < 1000 else min(thread_limit(), 1 + job.n // 1000)
