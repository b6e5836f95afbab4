"""What estimators built on a tree share: their options, and cutting the tree once it is fitted."""

from __future__ import annotations

import heapq
import numbers
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions, validate_parameter_constraints
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from .._arrays import as_array, lives_on_gpu, to_host
from .._config import BACKEND_NAMES
from ..kernels.formulas.methods import METHODS
from ..kernels.formulas.metrics import METRICS
from ..trees.tree import check_tree

_ALIASES = ("matching", "sokalmichener", "manhattan", "l1", "l2")
_METRIC_NAMES = {*METRICS, *_ALIASES, "precomputed", "haversine"}
_SMALL_CELLS = 100_000

#: scikit-learn's `_parameter_constraints`, for whichever of these an estimator takes.
CONSTRAINTS: dict[str, list[Any]] = {
    "n_clusters": [Interval(numbers.Integral, 1, None, closed="left"), None],
    "distance_threshold": [Interval(numbers.Real, 0, None, closed="left"), None],
    "linkage": [StrOptions(set(METHODS))],
    "metric": [StrOptions(_METRIC_NAMES), callable],
    "metric_params": [dict, None],
    "backend": [StrOptions(set(BACKEND_NAMES)), None],
    "match_scipy": ["boolean"],
}


def checked_rows(estimator: Any, X: Any, **options: Any) -> np.ndarray:
    """`validate_data`, which also takes GPU arrays and tensors, and names a frame's text column."""
    if _is_plain(X, **options):  # scikit-learn's own look at it would take longer than a small tree
        return validate_data(estimator, X, reset=options.get("reset", True), skip_check_array=True)
    if lives_on_gpu(X) or hasattr(X, "requires_grad"):
        X = to_host(as_array(X))
    try:
        rows = validate_data(estimator, X, **options)
    except ValueError:
        if hasattr(X, "dtypes"):
            as_array(X)
        raise
    return as_array(rows)  # scikit-learn lets dates through


def _is_plain(X: Any, ensure_min_samples: int = 1, ensure_min_features: int = 1, **_: Any) -> bool:
    """Whether it is a small array that every check of scikit-learn's would let through."""
    if type(X) is not np.ndarray or X.ndim != 2 or X.dtype.kind != "f" or X.size > _SMALL_CELLS:
        return False
    enough = len(X) >= ensure_min_samples and X.shape[1] >= ensure_min_features
    return enough and np.count_nonzero(np.isfinite(X)) == X.size


@contextmanager
def fitting(estimator: Any) -> Iterator[None]:
    """Check the parameters. A fit that fails leaves the last one whole.

    Its labels would meet the new rows otherwise.
    """
    # Unlike `_validate_params`, this does not read the constructor's signature at every fit.
    constraints = estimator._parameter_constraints
    given = {name: value for name, value in vars(estimator).items() if name in constraints}
    validate_parameter_constraints(constraints, given, type(estimator).__name__)
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


def checked_weights(sample_weight: Any, X: np.ndarray) -> np.ndarray | None:
    """Non-negative float64 weights, not all zero; None if they change nothing."""
    if sample_weight is None:
        return None
    weights = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
    if not weights.any():
        raise ValueError("sample_weight must hold at least one value that is not zero.")
    return None if (weights == 1).all() else weights


def check_one_level(n_clusters: Any, distance_threshold: Any) -> None:
    if (n_clusters is None) == (distance_threshold is None):
        raise ValueError(
            "Exactly one of n_clusters and distance_threshold has to be set, and the other "
            "needs to be None."
        )


def check_enough_leaves(n_clusters: int | None, leaves: int) -> None:
    if n_clusters is not None and n_clusters > leaves:
        raise ValueError(
            f"Cannot extract more clusters than samples: {n_clusters} clusters were given for a "
            f"tree with {leaves} leaves."
        )


class TreeCutMixin:
    """Cuts a fitted `linkage_matrix_` and `children_` with scikit-learn's numbering."""

    n_clusters: int | None
    distance_threshold: float | None
    linkage_matrix_: Any
    children_: np.ndarray

    def cut(
        self, n_clusters: int | None = None, *, distance_threshold: float | None = None
    ) -> np.ndarray:
        """Return the labels that a fit with this level would give, and change nothing."""
        check_is_fitted(self, "linkage_matrix_")
        check_one_level(n_clusters, distance_threshold)
        for name, value in (("n_clusters", n_clusters), ("distance_threshold", distance_threshold)):
            allowed = CONSTRAINTS[name][0]
            if value is not None and not allowed.is_satisfied_by(value):
                raise ValueError(f"{name} must be {allowed}, not {value!r}.")
        if self.linkage_matrix_ is None:
            raise ValueError("Only a part of the tree was built. Fit with compute_full_tree=True.")
        return self._labels_at(n_clusters, distance_threshold)

    def recut(
        self, n_clusters: int | None = None, *, distance_threshold: float | None = None
    ) -> Self:
        """Move the estimator to another level, as `set_params` and `fit` would, but at once."""
        self._set_labels(self.cut(n_clusters, distance_threshold=distance_threshold))
        self.n_clusters, self.distance_threshold = n_clusters, distance_threshold
        return self

    def _labels_at(self, n_clusters: int | None, distance_threshold: float | None) -> np.ndarray:
        if n_clusters is None:
            n_clusters = 1 + int(np.count_nonzero(self._cut_heights() >= distance_threshold))
        tree = check_tree(self.linkage_matrix_)
        check_enough_leaves(n_clusters, tree.n)
        # A cluster's number is its place in scikit-learn's heap, which splits the youngest first.
        heap = [-tree.root]
        for _ in range(n_clusters - 1):
            first, second = self.children_[-heap[0] - tree.n].tolist()
            heapq.heappush(heap, -first)
            heapq.heappushpop(heap, -second)
        marks = np.zeros(tree.root + 1, np.intp)
        marks[np.negative(heap)] = np.arange(n_clusters)
        return tree.path_sums(marks)[: tree.n].copy()

    def _cut_heights(self) -> np.ndarray:
        """A merge that sits on a higher one goes with it."""
        return check_tree(self.linkage_matrix_).peaks

    def _set_labels(self, labels: np.ndarray) -> None:
        self.labels_, self.n_clusters_ = labels, int(labels.max()) + 1
