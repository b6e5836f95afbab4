"""scikit-learn's `FeatureAgglomeration`, on our backends."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import cluster

from .base import CONSTRAINTS, checked_rows, checked_weights, fitting
from .hierarchical import AgglomerationMixin


class FeatureAgglomeration(AgglomerationMixin, cluster.FeatureAgglomeration):
    """`sklearn.cluster.FeatureAgglomeration` with the same labels, sooner.

    It clusters the columns, and `transform` pools each cluster into one with `pooling_func`. The
    other parameters and the attributes are those of `gpu_hclust.AgglomerativeClustering`.

    Examples
    --------
    >>> FeatureAgglomeration(2).fit_transform([[0.0, 1.0, 9.0], [2.0, 3.0, 7.0]])
    array([[0.5, 9. ],
           [2.5, 7. ]])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = (
        cluster.FeatureAgglomeration._parameter_constraints | CONSTRAINTS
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
        pooling_func: Callable[..., Any] = np.mean,
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        metric_params: dict[str, Any] | None = None,
        backend: str | None = None,
        match_scipy: bool = True,
    ) -> None:
        super().__init__(
            n_clusters,
            metric=metric,
            memory=memory,
            connectivity=connectivity,
            compute_full_tree=compute_full_tree,
            linkage=linkage,
            pooling_func=pooling_func,
            distance_threshold=distance_threshold,
            compute_distances=compute_distances,
        )
        self.metric_params, self.backend, self.match_scipy = metric_params, backend, match_scipy

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the columns of `X`. `y` is ignored.

        A row of weight w counts w times in the distances between columns.
        """
        with fitting(self):
            X = checked_rows(self, X, ensure_min_features=2)
            params, weights = self.metric_params, checked_weights(sample_weight, X)
            if weights is not None:
                if callable(self.metric) or self.metric == "precomputed" or "w" in (params or {}):
                    raise ValueError(
                        "sample_weight needs a named metric, and no w in metric_params."
                    )
                X, params = X[weights > 0], (params or {}) | {"w": weights[weights > 0]}
            self._fit_tree(X.T, None, params)
        return self

    def _set_labels(self, labels: np.ndarray) -> None:
        super()._set_labels(labels)
        self._n_features_out = self.n_clusters_
