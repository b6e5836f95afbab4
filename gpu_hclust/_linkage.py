"""The public entry points: `linkage`, `linkage_vector`, `pdist` and `plan`."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from . import _express, backends
from ._arrays import host_floats, host_floats_bytes
from ._config import get_config
from ._distance import MetricLike
from ._inputs import linkage_job, pdist_job
from ._job import Job, Plan
from ._originals import original
from ._planning import choose, require_host_memory
from ._progress import Progress, ProgressLike
from ._values import check_values, explain_fault
from .kernels.faults import NonFiniteDistance
from .trees.ordering import best_order, ordering_bytes, scipys_order
from .trees.tree import check_tree

_SCIPY_ORDERING_BYTES = 32  # per cell of the square matrix


def linkage(
    y: Any,
    method: str = "single",
    metric: MetricLike = "euclidean",
    optimal_ordering: bool = False,
    *,
    backend: str | None = None,
    match_scipy: bool = True,
    dtype: Any = "float64",
    metric_params: Mapping[str, Any] | None = None,
    sample_weight: Any = None,
    progress: ProgressLike = None,
) -> np.ndarray:
    """Cluster hierarchically, with the result of `scipy.cluster.hierarchy.linkage` bit for bit.

    Parameters
    ----------
    y : array_like
        Observations of shape (n, d), a condensed distance vector, or, with
        ``metric="precomputed"``, a square distance matrix. It may live on a GPU, and
        observations may be a SciPy sparse matrix.
    method : {"single", "complete", "average", "weighted", "ward", "centroid", "median"}
    metric : str or callable
        A metric of SciPy's `pdist`, "precomputed", or a function of two rows.
    optimal_ordering : bool
        Flip branches so that neighbouring leaves are close: as SciPy does or, with
        ``match_scipy=False``, as `order_leaves` does, which is better and sooner.
    backend : {"auto", "cuda", "cpu", "scipy"}, optional
        By default, the one set by `set_config`.
    match_scipy : bool
        False gives a correct tree sooner and in less memory: every merge still joins a closest
        pair, but last bits and the choice among ties may differ from SciPy's.
    dtype : {"float64", "float32"}
        "float32" lets the GPU hold its matrix in half the memory. Needs ``match_scipy=False``.
    metric_params : dict, optional
        Arguments of the metric, such as ``{"p": 3}``.
    sample_weight : array_like of shape (n,), optional
        How many copies each row stands for. ``Z[:, 3]`` still counts rows.
    progress : bool or callable, optional
        By default a bar appears on a terminal or in a notebook after two seconds. A function is
        called with the share done, from 0 to 1.

    Returns
    -------
    Z : ndarray of shape (n - 1, 4)
        Row k merges clusters ``Z[k, 0]`` and ``Z[k, 1]`` at height ``Z[k, 2]`` into cluster
        ``n + k``, which holds ``Z[k, 3]`` rows.

    Raises
    ------
    ValueError
        For input that has no tree. The message names the rows at fault.
    InsufficientMemoryError
        Before anything is allocated, if the job may not fit.
    BackendUnavailableError
        If the named backend cannot run here.

    Examples
    --------
    >>> linkage([[0, 0], [0, 1], [4, 4]], "complete").round(2)
    array([[0.  , 1.  , 1.  , 2.  ],
           [2.  , 3.  , 5.66, 3.  ]])
    """
    usual = not optimal_ordering and type(dtype) is str and dtype == "float64"
    if usual and _is_plain(metric_params, sample_weight, progress):
        Z = _express.attempt(_express.LINKAGE, y, method, metric, backend)
        if Z is not None:
            return Z
    job = linkage_job(
        y,
        method,
        metric,
        match_scipy=match_scipy,
        dtype=dtype,
        metric_params=metric_params,
        sample_weight=sample_weight,
        sparse_ok=True,
    )
    if not optimal_ordering:
        return build(job, choose(job, backend), progress)
    check_room_to_order(job)
    return ordered(build(job, choose(job, backend), progress), job, backend, progress)


def linkage_vector(
    X: Any,
    method: str = "single",
    metric: MetricLike = "euclidean",
    *,
    backend: str | None = None,
    metric_params: Mapping[str, Any] | None = None,
    sample_weight: Any = None,
    progress: ProgressLike = None,
) -> np.ndarray:
    """Cluster observations in memory that grows with n rather than with n².

    This is `linkage` with ``match_scipy=False``, except that it raises `ValueError` rather than
    hold a matrix. It covers single linkage with any metric; ward, centroid and median; and
    average linkage with "cosine", "correlation" or "sqeuclidean".

    Examples
    --------
    >>> linkage_vector([[0.0], [1.0], [4.0]])
    array([[0., 1., 1., 2.],
           [2., 3., 3., 3.]])
    """
    if _is_plain(metric_params, sample_weight, progress):
        Z = _express.attempt(_express.VECTOR, X, method, metric, backend)
        if Z is not None:
            return Z
    job = linkage_job(
        X,
        method,
        metric,
        match_scipy=False,
        dtype="float64",
        metric_params=metric_params,
        sample_weight=sample_weight,
        sparse_ok=True,
    )
    if job.layout != "observations":
        raise ValueError("linkage_vector takes observations. For distances, call linkage.")
    return build(job, choose(job, backend, linear_memory=True), progress)


def pdist(
    X: Any,
    metric: MetricLike = "euclidean",
    *,
    backend: str | None = None,
    progress: ProgressLike = None,
    **params: Any,
) -> np.ndarray:
    """Return the condensed distances between the rows of `X`, equal to SciPy's `pdist`.

    `params` go to the metric; `backend` and `progress` are those of `linkage`. As in SciPy, a
    distance that has no value is NaN.

    Examples
    --------
    >>> pdist([[0, 0], [3, 4], [3, 0]])
    array([5., 3., 4.])
    """
    if _is_plain(params, None, progress):
        distances = _express.attempt(_express.PDIST, X, "", metric, backend)
        if distances is not None:
            return distances
    job = pdist_job(X, metric, params)
    return _condensed(job, backend, progress) if job.n > 1 else np.empty(0)


def plan(
    X_or_shape: Any,
    method: str = "single",
    metric: MetricLike = "euclidean",
    *,
    backend: str | None = None,
    match_scipy: bool = True,
    dtype: Any = "float64",
    metric_params: Mapping[str, Any] | None = None,
    sample_weight: Any = None,
) -> Plan:
    """Say how `linkage` would run, and in how much memory, without running it.

    A tuple of integers is read as the shape of a float64 input. The other arguments, and the
    errors for a job that cannot run, are those of `linkage`.

    Examples
    --------
    >>> plan((100_000, 8), "single", backend="cpu").host_bytes < 100e6
    True
    """
    shape = None
    if isinstance(X_or_shape, tuple) and all(isinstance(k, numbers.Integral) for k in X_or_shape):
        shape = tuple(map(int, X_or_shape))
        if min(shape, default=0) < 0:
            raise ValueError(f"A shape cannot be negative: {shape}.")
    job = linkage_job(
        X_or_shape,
        method,
        metric,
        match_scipy=match_scipy,
        dtype=dtype,
        metric_params=metric_params,
        sample_weight=sample_weight,
        sparse_ok=True,
        shape=shape,
    )
    return choose(job, backend)


def build(job: Job, chosen: Plan, progress: ProgressLike) -> np.ndarray:
    """Check the values of a planned job, and run it."""
    assert job.method
    check_values(job)
    with Progress(progress, f"{job.method.name} linkage") as report:
        try:
            return backends.get(chosen.backend).linkage(job, chosen, report)
        except NonFiniteDistance as fault:
            rows = fault.rows
        raise explain_fault(job, *rows)


def check_room_to_order(job: Job) -> None:
    """Ordering the leaves needs every distance at once, and tables of its own."""
    tables = _SCIPY_ORDERING_BYTES * job.n**2 if job.match_scipy else ordering_bytes(job.n)
    distances = host_floats_bytes(job.data) + (0 if job.layout == "condensed" else 8 * job.pairs)
    advice = "Use fewer rows." + " order_leaves needs about half of that." * job.match_scipy
    require_host_memory(tables + distances, f"Ordering {job.n:,} leaves", advice)


def ordered(Z: np.ndarray, job: Job, backend: str | None, progress: ProgressLike) -> np.ndarray:
    """`Z` with SciPy's order of the leaves, or the best one if the job need not match SciPy."""
    job = replace(job, method=None)
    bar = False if callable(progress) else progress
    distances = _condensed(job, backend, bar)
    if job.match_scipy:
        from scipy.cluster.hierarchy import optimal_leaf_ordering

        found = None
        if (backend or get_config()["backend"]) != "scipy":
            with Progress(bar, "leaf order") as report:
                found = scipys_order(check_tree(Z), distances, report)
        return original(optimal_leaf_ordering)(Z, distances) if found is None else found
    with Progress(progress, "leaf order") as report:
        try:
            return best_order(check_tree(Z), distances, report)
        except NonFiniteDistance as fault:
            rows = fault.rows
        raise explain_fault(job, *rows)


def _is_plain(params: Any, weights: Any, progress: ProgressLike) -> bool:
    bare = params is None or (type(params) is dict and not params)
    return bare and weights is None and (progress is None or progress is False)


def _condensed(job: Job, backend: str | None, progress: ProgressLike) -> np.ndarray:
    if job.layout == "condensed":
        return host_floats(job.data)
    chosen = choose(job, backend if job.distance else "scipy")
    with Progress(progress, "distances") as report:
        return backends.get(chosen.backend).pdist(job, chosen, report)
