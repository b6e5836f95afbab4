"""Check a job's values, and say in the caller's terms why a distance is not finite.

Arrays may live on a GPU, so the checks use only what NumPy and CuPy arrays have in common, and
as a rule bring at most one value per row to the host.
"""

from __future__ import annotations

import inspect
import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ._arrays import host_floats, located, on_device, to_host
from ._job import Job

_FINITE = "must contain only finite values"
_ROWS_NAMED = 5
# Sides of the blocks in which a matrix is compared with its transpose: cache-sized on the host.
_HOST_BLOCK, _DEVICE_BLOCK = 192, 2048


def check_values(job: Job) -> None:
    """Refuse what is cheap to find now. The engines find every other NaN or infinity."""
    with located(job.data):
        if job.layout == "square":
            _check_distance_matrix(job.data)
        elif job.distance:
            if job.distance.metric:  # a caller's own function may well handle missing values
                _check_rows(job)
                _check_estimate(job)
            elif job.distance.formula and inspect.isfunction(job.distance.spec):
                pair_distance(job, 0, 1)  # once compiled, it would read past a row without a word
            if job.n == job.d and not job.sparse and _looks_like_distances(job.data):
                _warn_of_distances()


def explain_fault(job: Job, i: int, j: int) -> ValueError:
    """The error for a non-finite distance between the clusters that hold rows i < j."""
    value = pair_distance(job, i, j)
    if math.isfinite(value) and job.method:
        cause = f"the distances overflow float64 in {job.method.name} linkage. Scale them down"
    elif job.distance is None:
        cause = f"the distance between rows {i} and {j} is {value}"
    else:
        rows = np.stack([host_floats(job.data[k]) for k in (i, j)])
        subject = f"the {job.distance.name} distance between rows {i} and {j} is {value}"
        largest = np.abs(rows).max(axis=1)
        if largest.max() > 1e150:
            cause = f"{subject}: the distances overflow float64. Scale the data down"
        elif largest.max() == 0:
            cause = f"{subject}, as both rows are all zeros"
        elif 0 < largest.min() < 1e-150:
            cause = f"{subject}: the values underflow float64. Scale the data up"
        else:
            cause = subject
    return ValueError(f"The distance matrix {_FINITE}, but {cause}.")


def pair_distance(job: Job, i: int, j: int) -> float:
    if job.layout == "condensed":
        return float(job.data[i * job.n - i * (i + 1) // 2 + j - i - 1])
    if job.distance is None:
        return float(job.data[i, j])
    # A caller's function that raised in compiled code raises again here, with its own message.
    distance = replace(job.distance, params=job.distance.estimated_params(job.data))
    with np.errstate(all="ignore"):
        return next(distance.scipy_rows(np.stack([host_floats(job.data[k]) for k in (i, j)])))[0]


def _check_rows(job: Job) -> None:
    assert job.distance
    assert job.distance.metric
    X, undefined_on = job.data, job.distance.metric.undefined_on
    finite = X.dtype.kind != "f" or math.isfinite(_magnitude(X))
    if finite and (not undefined_on or (not job.sparse and _is_clearly_defined(X, undefined_on))):
        return
    low, high = _extremes(X, axis=1)
    undefined = f"the {job.distance.name} distance is undefined for"
    faults = [
        (np.isnan(low), "there is NaN in"),
        (np.isinf(low) | np.isinf(high), "there is inf in"),
    ]
    if undefined_on in ("zero", "improper"):
        faults.append(((low == 0) & (high == 0), f"{undefined} the all-zero"))
    if undefined_on == "improper":
        faults.append((low < 0, f"{undefined} the negative values in"))
    if undefined_on == "constant":
        faults.append((low == high, f"{undefined} the constant"))
    for found, cause in faults:
        if found.any():
            raise ValueError(f"The distance matrix {_FINITE}, but {cause} {_listed('row', found)}.")


def _is_clearly_defined(X: Any, undefined_on: str) -> bool:
    """A column or two mostly settle it, far sooner than the extremes of each row would."""
    if undefined_on == "constant":
        return bool((X[:, 0] != X[:, -1]).all())
    return bool(X[:, 0].all() and (undefined_on == "zero" or X.min() >= 0))


def _check_estimate(job: Job) -> None:
    """Variances and covariances can only be estimated from columns that vary."""
    assert job.distance
    assert job.distance.metric
    estimate = job.distance.metric.estimate
    if not estimate or estimate[0] in job.distance.params or (job.data[0] != job.data[-1]).all():
        return
    constant = np.equal(*_extremes(job.data, axis=0))
    if constant.any():
        raise ValueError(
            f"The distance matrix {_FINITE}, but the {job.distance.name} distance is undefined "
            f"for the constant {_listed('column', constant)}."
        )


def _extremes(X: Any, axis: int) -> tuple[np.ndarray, np.ndarray]:
    low, high = to_host(X.min(axis=axis)), to_host(X.max(axis=axis))
    if X.dtype == np.float32 and on_device(X):  # CuPy takes a subnormal for zero
        tiny = np.finfo(np.float32).tiny
        if ((-tiny < low) & (high < tiny)).any():
            return _extremes(to_host(X), axis)
    return low, high


def _listed(noun: str, found: np.ndarray) -> str:
    indices = np.flatnonzero(found)
    shown = ", ".join(map(str, indices[:_ROWS_NAMED]))
    more = f" and {len(indices) - _ROWS_NAMED:,} more" if len(indices) > _ROWS_NAMED else ""
    return f"{noun}{'s' if len(indices) > 1 else ''} {shown}{more}"


def _magnitude(array: Any) -> float:
    """The largest absolute value; NaN if there is one."""
    return max(abs(float(array.min())), abs(float(array.max())))


def _mirrored_blocks(D: Any) -> Iterator[tuple[int, int, Any]]:
    """Each upper block's corner and its difference from the transpose."""
    side = _DEVICE_BLOCK if on_device(D) else _HOST_BLOCK
    for i in range(0, len(D), side):
        for j in range(i, len(D), side):
            upper, lower = D[i : i + side, j : j + side], D[j : j + side, i : i + side]
            yield i, j, (upper if D.dtype.kind == "f" else upper.astype(np.float64)) - lower.T


def _check_distance_matrix(D: Any) -> None:
    scale = _magnitude(D)
    if not math.isfinite(scale):
        finite = np.isfinite(to_host(D.min(axis=1))) & np.isfinite(to_host(D.max(axis=1)))
        i = int(finite.argmin())
        row = host_floats(D[i])
        j = int(np.flatnonzero(~np.isfinite(row))[0])
        raise ValueError(f"The distance matrix {_FINITE}, but cell [{i}, {j}] is {row[j]}.")
    # Distances such as 1 - cosine carry the rounding of numbers near 1, however small they are,
    # and are often computed in float32 and widened afterwards.
    precision = max(float(np.finfo(D.dtype).eps), 2.0**-23) if D.dtype.kind == "f" else 0.0
    tolerance = min(16 * precision * max(scale, 1.0), 1e-2 * scale)
    for top, left, gaps in _mirrored_blocks(D):
        if _magnitude(gaps) > tolerance:
            i, j = np.add((top, left), np.argwhere(np.abs(to_host(gaps)) > tolerance)[0]).tolist()
            raise ValueError(
                f"A precomputed distance matrix must be symmetric, but cell [{i}, {j}] is "
                f"{float(D[i, j])} and cell [{j}, {i}] is {float(D[j, i])}."
            )
    # The root of a rounded square can be far from zero, so only a clear miss counts here.
    diagonal = np.abs(host_floats(D.diagonal()))
    if diagonal.max() > max(tolerance, 1e-2 * scale):
        i = int(diagonal.argmax())
        raise ValueError(
            f"A precomputed distance matrix must have zeros on its diagonal, but cell [{i}, {i}] "
            f"is {float(D[i, i])}. If these are similarities, convert them to distances first."
        )


def _looks_like_distances(X: Any) -> bool:
    if not _magnitude(X.diagonal()) <= 1e-8 or not float(X.min()) >= 0:
        return False
    tolerance = 1e-8 + 1e-5 * float(X.max())
    return all(_magnitude(gaps) <= tolerance for _, _, gaps in _mirrored_blocks(X))


def _warn_of_distances() -> None:
    from scipy.cluster.hierarchy import ClusterWarning

    warnings.warn(
        "The symmetric non-negative hollow observation matrix looks suspiciously like an "
        'uncondensed distance matrix. Pass metric="precomputed" to cluster it as distances.',
        ClusterWarning,
        stacklevel=5,
    )
