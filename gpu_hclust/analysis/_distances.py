"""Checks shared by the calls that sum over all the distances."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._distance import MetricLike
from .._inputs import linkage_job
from .._job import Job
from .._values import explain_fault, pair_distance


def distance_job(y: Any, metric: MetricLike, metric_params: Mapping[str, Any] | None) -> Job:
    """A job with no method, for anything that `linkage` takes."""
    options: dict[str, Any] = {"match_scipy": False, "dtype": "float64", "sample_weight": None}
    job = linkage_job(y, "single", metric, metric_params=metric_params, sparse_ok=True, **options)
    return replace(job, method=None)


def check_totals(job: Job, totals: np.ndarray) -> None:
    """Given each row's summed distances, name a pair whose distance is not finite."""
    if math.isfinite(float(np.abs(totals).max()) * job.n):
        return
    suspects = np.flatnonzero(~np.isfinite(totals)).tolist()
    for j in suspects[1:]:
        if not math.isfinite(pair_distance(job, suspects[0], j)):
            raise explain_fault(job, suspects[0], j)
    raise ValueError("The sums of the distances overflow float64. Scale the data down.")
