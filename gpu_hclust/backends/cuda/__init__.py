"""The CUDA backend: distances and the whole merge loop run on the device."""

from __future__ import annotations

import numpy as np

from ... import backends
from ..._job import Job, Plan
from ..._progress import Report, stage
from ...kernels.formulas.kinds import Fold
from ..tree import to_linkage
from . import distances, engines
from .costs import ON_MEANS, PRIM_ON_POINTS, ROUNDS, ROWS, plans
from .driver import Device, adopt, free_bytes, open_device, why_unavailable
from .passes import group_sums

__all__ = [
    "adopt",
    "free_device_bytes",
    "group_sums",
    "linkage",
    "pdist",
    "plans",
    "why_unavailable",
]


def free_device_bytes(job: Job) -> int:
    return free_bytes(job.data)


def linkage(job: Job, plan: Plan, report: Report) -> np.ndarray:
    assert job.method
    with open_device(job.data) as device:
        merges = _merges(device, job, plan, report)
    if merges:
        return to_linkage(*merges, job.method)
    on_host = distances.linear_host_plan(job)
    assert on_host
    return backends.get("cpu").linkage(job, on_host, report)


def pdist(job: Job, plan: Plan, report: Report) -> np.ndarray:
    with open_device(job.data) as device:
        return distances.to_host(device, job, report)


def _merges(device: Device, job: Job, plan: Plan, report: Report) -> engines.Merges | None:
    """None if only the host can compute the metric without a matrix."""
    assert job.method
    # These three engines share the host's compiled bookkeeping, so they load only to run.
    if plan.algorithm in ON_MEANS.values():
        from . import means

        return means.merges(device, job, report)
    if plan.algorithm == ROWS:
        from . import function_rows

        return function_rows.merges(device, job, report)
    if plan.algorithm == ROUNDS:
        from . import matrix_rounds

        matrix = distances.build_matrix(device, job, stage(report, 0.0, 0.3))
        return matrix_rounds.merges(device, job, matrix, stage(report, 0.3, 1.0))
    if plan.algorithm == PRIM_ON_POINTS:
        assert job.distance
        fold = job.distance.formula
        assert isinstance(fold, Fold)
        points = distances.load_points(device, job, fold, stage(report, 0.0, 0.02))
        return engines.prim_on_points(device, job, points, fold, stage(report, 0.02, 1.0))
    if job.method.order == "spanning" and distances.is_ready_matrix(job):
        return engines.on_matrix(device, job, job.data, report)
    matrix = distances.build_matrix(device, job, stage(report, 0.0, 0.3))
    return engines.on_matrix(device, job, matrix, stage(report, 0.3, 1.0))
