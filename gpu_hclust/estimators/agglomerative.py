"""scikit-learn's `AgglomerativeClustering`, on our backends."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.metrics import pairwise_distances
from sklearn.utils.validation import check_is_fitted

from .._distance import resolve
from ..kernels.formulas.methods import METHODS
from . import assignment
from .base import CONSTRAINTS, checked_rows, checked_weights, fitting
from .hierarchical import AgglomerationMixin
from .screens import screened


class AgglomerativeClustering(AgglomerationMixin, cluster.AgglomerativeClustering):
    """`sklearn.cluster.AgglomerativeClustering` with the same labels, sooner, and `predict`.

    Parameters
    ----------
    n_clusters, metric, memory, compute_full_tree, distance_threshold, compute_distances
        As in scikit-learn.
    connectivity : array_like, sparse matrix or callable, optional
        As in scikit-learn, whose own code then builds the tree.
    linkage : {"ward", "complete", "average", "single", "weighted", "centroid", "median"}
    metric_params, backend, match_scipy
        As in `gpu_hclust.linkage`.

    Attributes
    ----------
    labels_, n_clusters_, n_leaves_, n_connected_components_, children_, distances_
        As in scikit-learn.
    linkage_matrix_ : ndarray of shape (n_leaves_ - 1, 4)
        The tree in SciPy's form. None if `connectivity` stopped the tree early.
    leaf_rows_ : ndarray of shape (n_leaves_,)
        The input row of each leaf. Rows of zero weight are not leaves.

    Examples
    --------
    >>> model = AgglomerativeClustering(2).fit([[0.0], [1.0], [9.0], [11.0]])
    >>> model.labels_
    array([1, 1, 0, 0])
    >>> model.predict([[2.0]])
    array([1])
    >>> model.cut(3)
    array([0, 0, 2, 1])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = (
        cluster.AgglomerativeClustering._parameter_constraints | CONSTRAINTS
    )

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Any = "euclidean",
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: bool | str = "auto",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        metric_params: dict[str, Any] | None = None,
        backend: str | None = None,
        match_scipy: bool = True,
    ) -> None:
        self.n_clusters, self.distance_threshold = n_clusters, distance_threshold
        self.linkage, self.metric, self.metric_params = linkage, metric, metric_params
        self.memory, self.connectivity = memory, connectivity
        self.compute_full_tree, self.compute_distances = compute_full_tree, compute_distances
        self.backend, self.match_scipy = backend, match_scipy

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`. `y` is ignored.

        A row of weight w counts as w copies. A row of weight 0 has no part in the tree, and gets
        its label from `predict`.
        """
        with fitting(self):
            X = checked_rows(self, X, ensure_min_samples=2)
            weights = checked_weights(sample_weight, X)
            kept = np.ones(len(X), bool) if weights is None else weights > 0
            self.leaf_rows_ = np.flatnonzero(kept)
            self._weights = np.ones(len(X)) if weights is None else weights[kept]
            self._weightless = X[~kept]
            self._centres: dict[str, assignment.Centres] = {}
            if self.metric != "precomputed":
                self._rows = X = X[kept]  # a copy, which later changes to the input cannot reach
            elif not kept.all() and len(X) == X.shape[1]:
                X = X[np.ix_(kept, kept)]
            self._fit_tree(X, None if weights is None else self._weights, self.metric_params)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and return `labels_`."""
        return self.fit(X, y, sample_weight).labels_

    def predict(self, X: Any) -> np.ndarray:
        """Give each row the cluster that is closest to it by the fitted linkage.

        The clusters do not change. With ``metric="precomputed"``, `X` holds the distances from
        the new rows to the fitted ones. A fitted row need not get its own label back.
        """
        check_is_fitted(self, "labels_")
        return self._nearest(checked_rows(self, X, reset=False), self.labels_[self.leaf_rows_])

    def _labels_at(self, n_clusters: int | None, distance_threshold: float | None) -> np.ndarray:
        of_leaves = super()._labels_at(n_clusters, distance_threshold)
        if not len(self._weightless):
            return of_leaves
        labels = np.full(len(of_leaves) + len(self._weightless), -1, np.intp)
        labels[self.leaf_rows_] = of_leaves
        labels[labels < 0] = self._nearest(self._weightless, of_leaves)
        return labels

    def _nearest(self, X: np.ndarray, labels: np.ndarray) -> np.ndarray:
        if METHODS[self.linkage].euclidean:
            return self._centres_for(labels).nearest(X, self.metric_params or {})
        shares, known = self._shares(labels), None
        if self.metric in ("euclidean", "l2") and not self.metric_params:
            known = screened(X, self._rows, self.linkage, labels, shares)
        return assignment.nearest_by_rows(X, self._between(), self.linkage, labels, shares, known)

    def _shares(self, labels: np.ndarray) -> np.ndarray:
        return assignment.leaf_shares(self.linkage, self.linkage_matrix_, labels, self._weights)

    def _centres_for(self, labels: np.ndarray) -> assignment.Centres:
        """The last ones are kept, so that a few new rows cost no pass over the fitted ones."""
        centres = self._centres.get(self.linkage)
        if centres is None or not np.array_equal(centres.labels, labels):
            sizes = np.bincount(labels, self._weights) if self.linkage == "ward" else None
            centres = assignment.Centres(self._rows, labels.copy(), self._shares(labels), sizes)
            self._centres[self.linkage] = centres
        return centres

    def _between(self) -> assignment.Between:
        metric, params = self.metric, self.metric_params or {}
        if metric == "precomputed":
            return lambda block: block[:, self.leaf_rows_]
        rows = self._rows
        if callable(metric) and self.connectivity is None:
            return lambda block: np.asarray(metric(block, rows, **params))
        if metric == "haversine":
            return lambda block: pairwise_distances(block, rows, metric)
        rows = np.ascontiguousarray(rows, np.float64)
        if metric == "cosine" and not params:  # embeddings are wide, and BLAS is far sooner
            units = _units(rows).T
            return lambda block: 1.0 - _units(block.astype(np.float64)) @ units
        distance = resolve(metric, params, rows, rows.shape[1], match_scipy=True)
        # Variances and covariances come from the fitted rows alone.
        fitted = distance.estimated_params(rows)
        return lambda block: cdist(block, rows, distance.spec, **fitted)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags


def _units(rows: np.ndarray) -> np.ndarray:
    rows = rows / np.abs(rows).max(axis=1, keepdims=True)  # so that no square leaves the range
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
