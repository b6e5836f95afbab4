"""The fit that `AgglomerativeClustering` and `FeatureAgglomeration` share."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn import cluster
from sklearn.utils.validation import check_memory

from ..kernels.formulas.methods import METHODS
from .base import TreeCutMixin, check_enough_leaves, check_one_level
from .builders import as_linkage, free_tree

_WITH_CONNECTIVITY = ("ward", "complete", "average", "single")
_SKLEARN_PARAMETERS = tuple(cluster.AgglomerativeClustering().get_params())


class AgglomerationMixin(TreeCutMixin):
    """Sets scikit-learn's fitted attributes, and `linkage_matrix_`."""

    linkage: str
    metric: Any
    metric_params: dict[str, Any] | None
    memory: Any
    connectivity: Any
    compute_full_tree: bool | str
    compute_distances: bool
    backend: str | None
    match_scipy: bool

    def _fit_tree(
        self, X: np.ndarray, weights: np.ndarray | None, params: dict[str, Any] | None
    ) -> None:
        """Cluster the rows of `X`, whose weights are positive."""
        self._check_options()
        vars(self).pop("distances_", None)
        if self.connectivity is not None:
            self._fit_connected(X, weighted=weights is not None or bool(params))
            return
        check_enough_leaves(self.n_clusters, len(X))
        builder = free_tree if self.memory is None else check_memory(self.memory).cache(free_tree)
        Z = builder(X, self.linkage, self.metric, params, weights, self.backend, self.match_scipy)
        self._set_tree(Z[:, :2].astype(np.intp), Z[:, 2], Z)
        self.n_leaves_, self.n_connected_components_ = len(X), 1
        self._set_labels(self._labels_at(self.n_clusters, self.distance_threshold))

    def _check_options(self) -> None:
        check_one_level(self.n_clusters, self.distance_threshold)
        if self.distance_threshold is not None and not self.compute_full_tree:
            raise ValueError("compute_full_tree must be True if distance_threshold is set.")
        if METHODS[self.linkage].euclidean and self.metric not in ("euclidean", "l2"):
            raise ValueError(
                f"{self.metric} was provided as metric. {self.linkage.capitalize()} can only "
                "work with euclidean distances (i.e. 'euclidean' and 'l2')."
            )

    def _fit_connected(self, X: np.ndarray, weighted: bool) -> None:
        if weighted or self.linkage not in _WITH_CONNECTIVITY:
            raise ValueError(
                f"connectivity works only with the linkages {', '.join(_WITH_CONNECTIVITY)}, and "
                "without sample_weight or metric_params."
            )
        options = {name: getattr(self, name) for name in _SKLEARN_PARAMETERS}
        fitted = cluster.AgglomerativeClustering(**options | {"compute_distances": True}).fit(X)
        children, distances = fitted.children_, fitted.distances_
        whole = len(children) == len(X) - 1
        self._set_tree(children, distances, as_linkage(children, distances) if whole else None)
        self.n_leaves_, self.n_connected_components_ = len(X), fitted.n_connected_components_
        self._set_labels(fitted.labels_)

    def _set_tree(self, children: np.ndarray, distances: np.ndarray, Z: np.ndarray | None) -> None:
        self.children_ = children
        if self.compute_distances or self.distance_threshold is not None:
            self.distances_ = distances.copy()
        if Z is not None:
            Z = np.column_stack([np.minimum(*children.T), np.maximum(*children.T), Z[:, 2:]])
        self.linkage_matrix_ = Z

    def _cut_heights(self) -> np.ndarray:
        # Heights can fall under connectivity too, but there scikit-learn just counts them.
        monotone = METHODS[self.linkage].monotone
        return self.linkage_matrix_[:, 2] if monotone else super()._cut_heights()
