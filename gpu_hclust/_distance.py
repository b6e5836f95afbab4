"""Resolve `metric` and `metric_params` into a formula, and prepare that formula's operands."""

from __future__ import annotations

import difflib
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ._arrays import as_array, host_floats, is_sparse, located, on_device
from ._own_metric import compilable
from ._scipy_build import matching_variant
from .kernels.formulas.kinds import Fold, Metric, RowFunction, SparseFold
from .kernels.formulas.metrics import METRICS, WEIGHTED_EUCLIDEAN

MetricLike = str | Callable[..., Any]

_BY_ALIAS = {name: m for m in METRICS.values() for name in (m.name, *m.aliases)}
_MINKOWSKI_SHORTCUTS = {1.0: "cityblock", 2.0: "euclidean", math.inf: "chebyshev"}
_CELLS_PER_BLOCK = 1 << 20


class Operands(NamedTuple):
    """What a formula reads."""

    #: Of any real dtype; on the host or the device. A packed fold reads `rows != 0`.
    rows: Any
    #: A fold's column weights or a row function's constants; empty if it has none.
    vector: np.ndarray


@dataclass(frozen=True)
class Distance:
    """A metric with checked parameters."""

    #: The canonical name or the caller's function, as SciPy takes it.
    spec: MetricLike
    params: Mapping[str, Any]
    #: None for the caller's function.
    metric: Metric | None
    #: None when only SciPy can compute it; see `scipy_rows`.
    formula: Fold | SparseFold | RowFunction | None

    @property
    def name(self) -> str:
        return self.spec if isinstance(self.spec, str) else getattr(self.spec, "__name__", "given")

    def operands(self, X: Any) -> Operands:
        """Device rows stay on the device, unless SciPy's bits depend on a NumPy step."""
        metric, params = self.metric, self.estimated_params(X)
        if metric and metric.rows:
            with np.errstate(all="ignore"):
                X = metric.rows(host_floats(X))
        if metric and metric.vector:
            return Operands(X, metric.vector(params, X.shape[1]))
        return Operands(X, params["w"] if metric and "w" in params else np.empty(0))

    def estimated_params(self, X: Any) -> Mapping[str, Any]:
        """The parameters, with those that SciPy estimates from the data filled in."""
        # SciPy does this for a function too, going by its name.
        metric = self.metric or _BY_ALIAS.get(self.name)
        if not metric or not metric.estimate or metric.estimate[0] in self.params:
            return self.params
        key, estimate = metric.estimate
        n, d = X.shape
        if key == "VI" and n <= d:  # rounding would hide that from NumPy
            raise ValueError(
                f"The covariance matrix of {n} rows in {d} columns is singular. The "
                f"{metric.name} distance needs at least {d + 1} rows, or VI."
            )
        try:
            with np.errstate(all="ignore"):
                return {**self.params, key: estimate(host_floats(X))}
        except np.linalg.LinAlgError:
            raise ValueError(
                f"The covariance matrix is singular, so the {metric.name} distance is undefined. "
                f"Drop constant or redundant columns, or pass {key}."
            ) from None

    def scipy_rows(self, X: Any) -> Iterator[np.ndarray]:
        """SciPy's distances from each row to all later rows: the condensed vector, in pieces."""
        from scipy.spatial.distance import cdist

        if is_sparse(X):
            step = max(1, _CELLS_PER_BLOCK // X.shape[1])
            for i in range(X.shape[0] - 1):
                blocks = (X[j : j + step].toarray() for j in range(i + 1, X.shape[0], step))
                yield np.hstack([cdist(X[[i]].toarray(), block, self.spec)[0] for block in blocks])
            return
        X = host_floats(X).copy()  # a caller's function might write to its arguments
        params = self.estimated_params(X)
        for i in range(len(X) - 1):
            # Where products are fused dice is not symmetric, and pdist takes the later row first.
            sides = (X[i : i + 1], X[i + 1 :])[:: -1 if self.spec == "dice" else 1]
            yield cdist(*sides, self.spec, **params).ravel()


def resolve(
    metric: MetricLike, params: Mapping[str, Any] | None, X: Any, d: int, match_scipy: bool
) -> Distance:
    """Check a metric for rows of `d` columns. `X` may be None when only planning."""
    if is_sparse(X):
        return _on_sparse(metric, params, X, match_scipy)
    if callable(metric):
        params = dict(params or {})
        return Distance(metric, params, None, compilable(metric, params, match_scipy))
    named = lookup(metric)
    params = _checked_params(named, params or {}, d)
    if named.name == "minkowski" and params.setdefault("p", 2.0) in _MINKOWSKI_SHORTCUTS:
        named = METRICS[_MINKOWSKI_SHORTCUTS[params.pop("p")]]
    formula = _formula(named, "w" in params, X)
    if formula:  # also when not matching SciPy, so that ties do not depend on who computes
        variant = matching_variant(named.name, formula, "w" in params)
        formula = variant if variant or match_scipy else formula
    return Distance(named.name, params, named, formula)


def _on_sparse(
    metric: MetricLike, params: Mapping[str, Any] | None, X: Any, match_scipy: bool
) -> Distance:
    # The entries stand in for the rows, as the test for binary data.
    cells = X.data.reshape(-1, 1)
    distance = resolve(metric, params, cells, X.shape[1], match_scipy)
    named = distance.metric
    fold = named and not (distance.params or named.rows) and _formula(named, False, cells)
    if not isinstance(fold, Fold) or fold.sums > 1 or fold.weighted:
        raise ValueError(
            f"The {distance.name} metric{' with parameters' * bool(distance.params)} needs dense "
            "rows. Sparse rows work with euclidean, sqeuclidean, cityblock, chebyshev, canberra, "
            "cosine and the binary metrics, such as jaccard."
        )
    exact = distance.formula
    return replace(distance, formula=SparseFold(exact) if isinstance(exact, Fold) else None)


def lookup(name: str) -> Metric:
    if not isinstance(name, str):
        raise TypeError(f"metric must be a name or a function of two rows, not {name!r}.")
    if metric := _BY_ALIAS.get(name.lower()):
        return metric
    close = difflib.get_close_matches(name.lower(), [*METRICS, "manhattan", "precomputed"], n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(sorted(METRICS))}."
    raise ValueError(f"Unknown Distance Metric: {name!r}. {hint}")


def _formula(metric: Metric, weighted: bool, X: Any) -> Fold | RowFunction | None:
    if not weighted:
        return metric.on_bits if metric.on_bits and _is_binary(X) else metric.formula
    if not metric.takes_weights:
        return None
    if metric.name == "euclidean":
        return WEIGHTED_EUCLIDEAN
    formula = metric.formula
    return replace(formula, weighted=True) if isinstance(formula, Fold) else formula


def _is_binary(X: Any) -> bool:
    if X is None or X.dtype == np.bool_:
        return X is not None
    step = max(1, _CELLS_PER_BLOCK // X.shape[1])
    blocks = (X[i : i + step] for i in range(0, len(X), step))
    with located(X):
        return all(bool((_is_zero(block) | (block == 1)).all()) for block in blocks)


def _is_zero(block: Any) -> Any:
    if block.dtype == np.float32 and on_device(block):  # CuPy would take a subnormal for zero
        return block.view(np.int32) & 0x7FFFFFFF == 0
    return block == 0


def _checked_params(metric: Metric, given: Mapping[str, Any], d: int) -> dict[str, Any]:
    params: dict[str, Any] = {}
    for key, value in given.items():
        if key not in metric.parameters:
            takes = ", ".join(metric.parameters) or "none"
            raise TypeError(f"The {metric.name} metric has no parameter {key!r}; it takes {takes}.")
        if value is None:
            continue
        array = host_floats(as_array(value))
        shape = {"p": (1,), "VI": (d, d)}.get(key, (d,))
        if array.shape != shape and not array.size == math.prod(shape) == 1:
            raise ValueError(f"{key} must have shape {shape} here, but has {array.shape}.")
        if key == "p":
            if not array.item() > 0:
                raise ValueError(f"p must be greater than 0, but is {value}.")
        elif not np.isfinite(array).all():
            raise ValueError(f"{key} must contain only finite values.")
        elif key == "w" and (array < 0).any():
            raise ValueError("The weights w must be non-negative.")
        params[key] = array.item() if key == "p" else array.reshape(shape)
    return params
