"""Turn a call's arguments into a `Job`, judging shapes and options but not yet values."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._arrays import as_array, as_rows, host_floats, is_sparse
from ._distance import MetricLike, resolve
from ._job import Job, Layout
from .kernels.formulas.methods import METHODS, Method

#: Engines index rows with 32 bits, and pairs of rows with 64.
MAX_ROWS = 2**31 - 1024


def lookup_method(name: str) -> Method:
    if isinstance(name, str) and name.lower() in METHODS:
        return METHODS[name.lower()]
    raise ValueError(f"Invalid method: {name!r}. Choose from {', '.join(METHODS)}.")


def linkage_job(
    y: Any,
    method: str,
    metric: MetricLike,
    *,
    match_scipy: bool,
    dtype: Any,
    metric_params: Mapping[str, Any] | None,
    sample_weight: Any,
    shape: tuple[int, ...] | None = None,
    sparse_ok: bool = False,
) -> Job:
    """The job for `y`, or for any input of the given `shape`."""
    rule = lookup_method(method)
    if not isinstance(metric_params, Mapping | None):
        raise TypeError(f"metric_params must be a dict or None, not {metric_params!r}.")
    data = (as_rows if sparse_ok else as_array)(y) if shape is None else None
    shape = data.shape if data is not None else shape
    assert shape is not None
    layout, n = _layout(shape, isinstance(metric, str) and metric.lower() == "precomputed")
    if n < 2:
        raise ValueError(f"Clustering needs at least 2 rows, but the input has {n}.")
    if n > MAX_ROWS:
        raise ValueError(f"The input has {n:,} rows; the limit is {MAX_ROWS:,}.")
    options = (bool(match_scipy), _is_float32(dtype, match_scipy), check_weights(sample_weight, n))
    if layout != "observations":
        if is_sparse(data):
            raise ValueError("Precomputed distances must be dense: every pair needs a value.")
        if metric_params:
            raise ValueError("metric_params has no effect on distances that are already computed.")
        return Job(data, layout, n, 0, rule, None, *options)
    distance = resolve(metric, metric_params, data, shape[1], match_scipy)
    if rule.euclidean and distance.spec != "euclidean":
        raise ValueError(
            f"`method={rule.name}` requires the distance metric to be Euclidean, not "
            f"{distance.name}. To cluster by angle, scale the rows to unit length: "
            "X / np.linalg.norm(X, axis=1, keepdims=True)."
        )
    return Job(data, layout, n, shape[1], rule, distance, *options)


def pdist_job(X: Any, metric: MetricLike, params: Mapping[str, Any]) -> Job:
    data = as_rows(X)
    if data.ndim != 2:
        raise ValueError(f"pdist needs a 2-dimensional array of rows, not shape {data.shape}.")
    layout, n = _layout(data.shape, precomputed=False)
    d = data.shape[1]
    distance = resolve(metric, params, data, d, match_scipy=True)
    if is_sparse(data) and distance.spec == "cosine":
        # The sparse kernel skips products with zero, which for an infinity would be NaN.
        data.data[np.isinf(data.data)] = np.nan
    return Job(data, layout, n, d, None, distance)


def check_weights(sample_weight: Any, n: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = host_floats(as_array(sample_weight))
    if weights.shape != (n,):
        raise ValueError(f"sample_weight needs one value per row, ({n},), not {weights.shape}.")
    # The updates multiply sizes together, and the product must stay in range.
    bad = np.flatnonzero(~((weights >= 1e-50) & (weights <= 1e50)))
    if len(bad):
        raise ValueError(
            f"sample_weight must be positive, from 1e-50 to 1e50, but row {bad[0]} has "
            f"{weights[bad[0]]}. Leave out the rows that should not count."
        )
    return None if (weights == 1).all() else weights


def _is_float32(dtype: Any, match_scipy: bool) -> bool:
    named = dtype if isinstance(dtype, str | type | np.dtype) else None
    if named in ("float64", np.float64, float):
        return False
    if named not in ("float32", np.float32):
        raise ValueError(f"dtype must be 'float64' or 'float32', not {dtype!r}.")
    if match_scipy:
        raise ValueError("dtype='float32' cannot give SciPy's bits. Pass match_scipy=False too.")
    return True


def _layout(shape: tuple[int, ...], precomputed: bool) -> tuple[Layout, int]:
    if len(shape) == 1:
        return "condensed", _rows_of_condensed(shape[0])
    if len(shape) != 2:
        raise ValueError(
            "The input must be 1 or 2 dimensional (condensed distances, or one observation per "
            f"row), but has shape {shape}. Flatten each observation with X.reshape(len(X), -1)."
        )
    if precomputed:
        if shape[0] != shape[1]:
            raise ValueError(f"metric='precomputed' needs a square matrix, not shape {shape}.")
        return "square", shape[0]
    if shape[1] == 0:
        raise ValueError(f"The observations have no columns: the shape is {shape}.")
    return "observations", shape[0]


def _rows_of_condensed(length: int) -> int:
    if length == 0:
        raise ValueError("Clustering needs at least 2 rows, but the input is empty.")
    n = (1 + math.isqrt(1 + 8 * length)) // 2
    if n * (n - 1) // 2 != length:
        raise ValueError(
            f"A 1-D input is read as condensed distances, n(n-1)/2 values for n rows, but its "
            f"length {length} fits no n ({n} rows give {n * (n - 1) // 2}, {n + 1} give "
            f"{n * (n + 1) // 2}). To cluster the values themselves, pass y.reshape(-1, 1)."
        )
    return n
