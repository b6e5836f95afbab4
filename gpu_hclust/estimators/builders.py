"""Build the tree that scikit-learn would, down to which child of each merge comes first."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.distance import squareform
from sklearn.cluster import linkage_tree
from sklearn.metrics import DistanceMetric

from .._inputs import linkage_job
from .._linkage import build
from .._linkage import linkage as plain_linkage
from .._originals import original
from .._planning import choose
from .._scipy_build import matching_variant
from ..kernels.formulas.metrics import METRICS
from ..trees.tree import check_tree

# For single linkage scikit-learn computes these metrics itself, and leaves each merge's children
# in the order that Prim's algorithm met them. Its values are SciPy's for the first group only.
_SAME_IN_SKLEARN = (
    *("euclidean", "l2", "cityblock", "manhattan", "l1", "chebyshev", "minkowski"),
    *("canberra", "hamming", "jaccard", "rogerstanimoto", "sokalmichener", "russellrao"),
)
_OTHER_IN_SKLEARN = ("braycurtis", "dice", "matching", "sokalsneath", "haversine")
_NO_OVERFLOW = 1e140


def free_tree(
    X: np.ndarray,
    linkage: str,
    metric: Any,
    params: Mapping[str, Any] | None = None,
    weights: np.ndarray | None = None,
    backend: str | None = None,
    match_scipy: bool = True,
) -> np.ndarray:
    """The linkage matrix of a fit without connectivity; its first columns are `children_`."""
    by_prim = linkage == "single" and not params
    if by_prim and metric in _OTHER_IN_SKLEARN:
        return _sklearn_single(X, metric)
    if callable(metric):
        X, metric, params = np.asarray(metric(X, **(params or {}))), "precomputed", None
    if metric == "precomputed":
        X = _upper_triangle(X)
    elif metric == "cosine" and not X.any(axis=1).all():
        raise ValueError(
            "Cosine affinity cannot be used when X contains zero vectors, as row "
            f"{X.any(axis=1).argmin()} is."
        )
    if not (by_prim and match_scipy and metric in _SAME_IN_SKLEARN):
        options: dict[str, Any] = {"metric_params": params, "sample_weight": weights}
        return plain_linkage(
            X, linkage, metric, backend=backend, match_scipy=match_scipy, **options
        )
    job = linkage_job(
        X,
        linkage,
        metric,
        match_scipy=match_scipy,
        dtype="float64",
        metric_params=params,
        sample_weight=weights,
    )
    assert job.distance
    if job.distance.name == "euclidean":  # on aarch64 SciPy fuses its sums, and scikit-learn not
        formula = matching_variant("euclidean", METRICS["euclidean"].formula, False, _sklearn_pdist)
        if formula is None:
            return _sklearn_single(X, metric)
        job = replace(job, distance=replace(job.distance, formula=formula))
    plan = choose(job, backend)
    # scikit-learn does not notice when distances overflow.
    if plan.backend == "scipy" and max(float(X.max()), -float(X.min())) < _NO_OVERFLOW:
        return _sklearn_single(X, metric)
    plan = choose(job, "cpu") if plan.backend == "scipy" else plan
    assert job.method
    return build(replace(job, method=replace(job.method, sided=True)), plan, None)


def as_linkage(children: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """A linkage matrix from scikit-learn's `children_` and `distances_`, in their order."""
    return check_tree(np.column_stack([children, distances, distances]), recount=True).Z


def _sklearn_single(X: np.ndarray, metric: str) -> np.ndarray:
    found = original(linkage_tree)(X, linkage="single", affinity=metric, return_distance=True)
    return as_linkage(found[0], found[-1])


def _sklearn_pdist(X: np.ndarray, metric: str) -> np.ndarray:
    return squareform(DistanceMetric.get_metric(metric).pairwise(X), checks=False)


def _upper_triangle(D: np.ndarray) -> np.ndarray:
    """Like scikit-learn, and unlike `linkage`, look at nothing else."""
    if D.ndim != 2 or D.shape[0] != D.shape[1]:
        raise ValueError(f"Distance matrix should be square, got matrix of shape {D.shape}")
    return squareform(D, "tovector", checks=False)
