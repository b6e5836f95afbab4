"""Top-down clustering."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._distance import MetricLike
from .._planning import first_that_fits
from .._progress import Progress, ProgressLike
from .._values import check_values
from ._distances import check_totals, distance_job

METHODS = ("diana", "farthest")


def divisive(
    X: Any,
    method: str = "diana",
    metric: MetricLike = "euclidean",
    *,
    metric_params: Mapping[str, Any] | None = None,
    progress: ProgressLike = None,
) -> np.ndarray:
    """Build a tree from the top, by splitting each cluster in two until single rows are left.

    It runs on the CPU, in time that grows with n². Memory grows with n, except that dear
    distances are stored when there is room, and those of sparse rows, or that only SciPy
    computes, always are.

    Parameters
    ----------
    X : array_like
        Observations, or distances, as for `linkage`.
    method : {"diana", "farthest"}
        "diana" is Kaufman and Rousseeuw's: the row farthest from the rest on average starts a
        splinter group, which draws in, one by one, the rows that are nearer to it on average.
        With "farthest", the two rows farthest apart become centres, and every other row goes to
        the nearer one. Ties go to the lower row. Equal rows are split in halves.
    metric, metric_params, progress
        As for `linkage`.

    Returns
    -------
    Z : ndarray of shape (n - 1, 4)
        A linkage matrix. Each height is the diameter of the cluster that was split.

    Examples
    --------
    >>> divisive([[0.0], [1.0], [5.0], [7.0]])
    array([[0., 1., 1., 2.],
           [2., 3., 2., 2.],
           [4., 5., 7., 4.]])
    """
    if not isinstance(method, str) or method.lower() not in METHODS:
        raise ValueError(f"Invalid method: {method!r}. Choose from {', '.join(METHODS)}.")
    job = distance_job(X, metric, metric_params)

    from ..backends.cpu import divisive as engine

    advice = "Use fewer rows, or dense rows with a built-in metric, which need no matrix."
    plan = first_that_fits(job, engine.plans(job), "divisive clustering", advice)
    check_values(job)
    with Progress(progress, f"{method} splits") as report:
        check = functools.partial(check_totals, job)
        return engine.tree(job, plan, method.lower() == "diana", check, report)
