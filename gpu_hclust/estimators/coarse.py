"""Approximate agglomerative clustering of any number of rows, through a summary of them."""

from __future__ import annotations

import numbers
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.cluster import MiniBatchKMeans
from sklearn.preprocessing import normalize
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from .._config import get_config
from .._distance import Distance, resolve
from .._linkage import linkage, plan
from .base import CONSTRAINTS, TreeCutMixin, check_one_level, checked_rows, fitting
from .streaming import Search, is_dask, looked_up, sample_rows

#: The metrics under which a mean stands for the rows around it.
_WITH_MEANS = ("euclidean", "sqeuclidean", "cosine")
# k-means sees this many rows per centre, as long as they take no more cells than this.
_ROWS_PER_CENTRE, _MOST_CELLS = 50, 1 << 24
_EPOCHS = 3


class CoarseAgglomerative(TreeCutMixin, ClusterMixin, BaseEstimator):
    """Approximate clustering, in time that is linear in the number of rows.

    Every row goes to its nearest representative. The tree is built on the representatives, each
    weighted by its rows, and each row gets its representative's label. Detail finer than the
    summary is lost, so the result can differ much from the exact tree's.

    A memory-mapped array is read in blocks. With a Dask array, Dask makes the passes over the
    data, and all per-row results are Dask arrays.

    Parameters
    ----------
    n_clusters, linkage, distance_threshold
        As in `AgglomerativeClustering`.
    n_representatives : int
        The size of the summary. Up to this many rows represent themselves.
    summary : {"kmeans", "sample"}
        The centres that `MiniBatchKMeans` finds in a random sample, or random rows. "kmeans"
        needs the metric "euclidean", "sqeuclidean" or "cosine".
    metric, metric_params, backend
        As in `gpu_hclust.linkage`. The backend builds the tree; the CPU reads the rows.
    random_state : int, RandomState or None

    Attributes
    ----------
    labels_ : array of shape (n,)
    n_clusters_ : int
    representatives_ : ndarray of shape (n_leaves_, d)
        Those that are nearest to some row: the leaves of the tree.
    counts_, representative_labels_ : ndarray of shape (n_leaves_,)
        The rows that each stands for, and its cluster.
    leaves_ : array of shape (n,)
        Each row's representative.
    linkage_matrix_ : ndarray of shape (n_leaves_ - 1, 4)

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(3000, 2)) + np.repeat([[0], [20]], 1500, axis=0)
    >>> model = CoarseAgglomerative(2, n_representatives=50, random_state=0).fit(X)
    >>> np.bincount(model.labels_)
    array([1500, 1500])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        name: CONSTRAINTS[name]
        for name in ("n_clusters", "linkage", "metric_params", "distance_threshold", "backend")
    } | {
        "n_representatives": [Interval(numbers.Integral, 2, None, closed="left")],
        "summary": [StrOptions({"kmeans", "sample"})],
        "metric": [str, callable],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        n_representatives: int = 2000,
        summary: str = "kmeans",
        linkage: str = "ward",
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        distance_threshold: float | None = None,
        backend: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters, self.distance_threshold = n_clusters, distance_threshold
        self.n_representatives, self.summary = n_representatives, summary
        self.linkage, self.metric, self.metric_params = linkage, metric, metric_params
        self.backend, self.random_state = backend, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of `X`. `y` is ignored."""
        with fitting(self):
            return self._fit(X)

    def _fit(self, X: Any) -> Self:
        X = self._checked(X, ensure_min_samples=2)
        count = min(len(X), self.n_representatives)
        search = self._summarise(X, count, self._checked_options(count, X.shape[1]))
        nearest, counts = search.counted(X)
        used = counts > 0
        if used.sum() < max(2, self.n_clusters or 0):
            raise ValueError(
                f"The summary has too few distinct rows, {used.sum()}, for a tree with "
                f"{max(2, self.n_clusters or 0)} clusters."
            )
        self._search = replace(search, representatives=search.representatives[used])
        self.representatives_, self.counts_ = self._search.representatives, counts[used]
        self.leaves_ = looked_up(used.cumsum(dtype=np.int32) - 1, nearest)
        self.linkage_matrix_ = linkage(
            self.representatives_,
            self.linkage,
            self.metric,
            backend=self.backend,
            metric_params=search.params,
            sample_weight=self.counts_,
        )
        self.children_, self.n_leaves_ = (
            self.linkage_matrix_[:, :2].astype(np.intp),
            int(used.sum()),
        )
        return self.recut(self.n_clusters, distance_threshold=self.distance_threshold)

    def predict(self, X: Any) -> Any:
        """Give each row the label of its nearest representative."""
        check_is_fitted(self, "labels_")
        return looked_up(self.representative_labels_, self._search(self._checked(X, reset=False)))

    def cut(self, n_clusters: int | None = None, *, distance_threshold: float | None = None) -> Any:
        """Return the rows' labels at another level, and change nothing."""
        return looked_up(
            super().cut(n_clusters, distance_threshold=distance_threshold), self.leaves_
        )

    def recut(
        self, n_clusters: int | None = None, *, distance_threshold: float | None = None
    ) -> Self:
        """Move the estimator to another level, without reading the rows again."""
        labels = super().cut(n_clusters, distance_threshold=distance_threshold)
        self.representative_labels_, self.n_clusters_ = labels, int(labels.max()) + 1
        self.labels_ = looked_up(labels, self.leaves_)
        self.n_clusters, self.distance_threshold = n_clusters, distance_threshold
        return self

    def _checked(self, X: Any, **options: Any) -> Any:
        """Neither copied nor read: values are checked block by block."""
        if not is_dask(X):
            return checked_rows(self, X, ensure_all_finite=False, **options)
        if np.isnan(X.shape).any():
            X = X.copy().compute_chunk_sizes()
        checked_rows(self, np.zeros((min(len(X), 2), *X.shape[1:]), X.dtype), **options)
        return X

    def _checked_options(self, count: int, d: int) -> Distance:
        """Refuse, before the long pass, whatever would fail after it."""
        check_one_level(self.n_clusters, self.distance_threshold)
        if self.metric == "precomputed":
            raise ValueError("CoarseAgglomerative needs observations, not precomputed distances.")
        if (self.n_clusters or 0) > count:
            raise ValueError(f"n_clusters={self.n_clusters} exceeds the {count} representatives.")
        options: dict[str, Any] = {
            "metric_params": self.metric_params,
            "sample_weight": np.full(count, 2.0),
        }
        plan((count, d), self.linkage, self.metric, backend=self.backend, **options)
        distance = resolve(self.metric, self.metric_params, None, d, match_scipy=True)
        if self.summary == "kmeans" and distance.spec not in _WITH_MEANS:
            raise ValueError(
                f"Means do not suit the {distance.name} metric. Pass summary='sample'."
            )
        return distance

    def _summarise(self, X: Any, count: int, distance: Distance) -> Search:
        seed = check_random_state(self.random_state).randint(2**31)
        size = count
        if self.summary == "kmeans":
            size = min(len(X), _ROWS_PER_CENTRE * count, max(3 * count, _MOST_CELLS // X.shape[1]))
        rows = sample_rows(X, size, np.random.default_rng(seed))
        if size > count:
            rows = _centres(normalize(rows) if distance.spec == "cosine" else rows, count, seed)
        return Search(rows, distance.spec, distance.estimated_params(rows))


def _centres(rows: np.ndarray, count: int, seed: int) -> np.ndarray:
    # Centres with few rows are left where they are: they are all that a small cluster has.
    kmeans = MiniBatchKMeans(
        count,
        batch_size=max(1024, count),
        max_iter=_EPOCHS,
        reassignment_ratio=0.0,
        compute_labels=False,
        random_state=seed,
    )
    origin = rows.mean(axis=0)  # k-means expands the squares, which cancel far from the origin
    rows -= origin
    threads = get_config()["threads"]  # even setting no limit would search every loaded library
    with threadpool_limits(threads) if threads else nullcontext():
        return kmeans.fit(rows).cluster_centers_ + origin
