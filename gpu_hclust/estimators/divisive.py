"""Top-down clustering as a scikit-learn estimator."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils._param_validation import StrOptions

from ..analysis.divisive import METHODS, divisive
from ..trees.tree import check_tree
from .base import CONSTRAINTS, TreeCutMixin, check_one_level, checked_rows, fitting


class DivisiveClustering(TreeCutMixin, ClusterMixin, BaseEstimator):
    """Split the rows from the top down, always the cluster of the largest diameter next.

    Parameters
    ----------
    n_clusters : int or None
    method : {"diana", "farthest"}
    metric, metric_params
        As in `gpu_hclust.divisive`.
    distance_threshold : float, optional
        Split until every diameter is below this. `n_clusters` must then be None.

    Attributes
    ----------
    labels_, n_clusters_, n_leaves_, children_, distances_
        As in `AgglomerativeClustering`. The distances are diameters.
    linkage_matrix_ : ndarray of shape (n_leaves_ - 1, 4)
    divisive_coefficient_ : float
        Kaufman and Rousseeuw's measure of structure: near 1 if rows leave their last clusters
        at diameters that are small beside that of the whole.

    Examples
    --------
    >>> model = DivisiveClustering(2).fit([[0.0], [1.0], [9.0], [11.0]])
    >>> model.labels_, model.distances_
    (array([1, 1, 0, 0]), array([ 1.,  2., 11.]))
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        name: CONSTRAINTS[name] for name in ("n_clusters", "metric_params", "distance_threshold")
    } | {"method": [StrOptions(set(METHODS))], "metric": [str, callable]}

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        method: str = "diana",
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        distance_threshold: float | None = None,
    ) -> None:
        self.n_clusters, self.distance_threshold = n_clusters, distance_threshold
        self.method, self.metric, self.metric_params = method, metric, metric_params

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of `X`. `y` is ignored."""
        with fitting(self):
            return self._fit(X)

    def _fit(self, X: Any) -> Self:
        check_one_level(self.n_clusters, self.distance_threshold)
        X = checked_rows(self, X, ensure_min_samples=max(2, self.n_clusters or 0))
        Z = divisive(X, self.method, self.metric, metric_params=self.metric_params)
        self.linkage_matrix_, self.n_leaves_ = Z, len(X)
        self.children_, self.distances_ = Z[:, :2].astype(np.intp), Z[:, 2].copy()
        tree = check_tree(Z)
        last = tree.heights[tree.parents[: tree.n]]
        self.divisive_coefficient_ = float(1 - last.mean() / Z[-1, 2]) if Z[-1, 2] else 0.0
        self._set_labels(self._labels_at(self.n_clusters, self.distance_threshold))
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags
