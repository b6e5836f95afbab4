"""Every metric of SciPy's `pdist`, with SciPy's order of operations.

To add one, write its formula and add a line to `METRICS`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .kinds import AddProduct, Fold, Metric, RowFunction, Sums
from .value import Value, common_bits, differs, maximum, minimum, sqrt, where

# Steps: one coordinate's contribution.


def _squares(s: Sums, x: Value, y: Value, w: Value, add: AddProduct) -> Sums:
    gap = x - y
    return (add(s[0], w * gap, gap),)


def _squares_weighted_last(s: Sums, x: Value, y: Value, w: Value, add: AddProduct) -> Sums:
    gap = x - y
    return (add(s[0], w, gap * gap),)


def _squares_over_variance(s: Sums, x: Value, y: Value, w: Value, add: AddProduct) -> Sums:
    gap = x - y
    return (s[0] + gap * gap / w,)


def _gaps(s: Sums, x: Value, y: Value, w: Value, add: AddProduct) -> Sums:
    return (add(s[0], w, abs(x - y)),)


def _largest_gap(s: Sums, x: Value, y: Value, w: Value, add: AddProduct) -> Sums:
    return (maximum(s[0], where(w > 0.0, abs(x - y), 0.0)),)


def _gaps_and_totals(s: Sums, x: Value, y: Value, w: Value, add: AddProduct) -> Sums:
    return add(s[0], w, abs(x - y)), add(s[1], w, abs(x + y))


def _relative_gaps(s: Sums, x: Value, y: Value, w: Value, add: AddProduct) -> Sums:
    total = abs(x) + abs(y)
    return (s[0] + w * abs(x - y) / where(differs(total, 0.0), total, 1.0),)


def _products(s: Sums, x: Value, y: Value, w: Value, add: AddProduct) -> Sums:
    return (add(s[0], x, y),)


def _mismatches(s: Sums, x: Value, y: Value, w: Value, add: AddProduct) -> Sums:
    return s[0] + where(differs(x, y), w, 0.0), s[1] + w


def _fuzzy_overlap(s: Sums, x: Value, y: Value, w: Value, add: AddProduct) -> Sums:
    return s[0] + (x * (1.0 - y) + y * (1.0 - x)), add(s[1], x, y)


def _overlap(s: Sums, x: Value, y: Value, w: Value, add: AddProduct) -> Sums:
    return (s[0] + common_bits(x, y),)


# Finishes: the sums become a distance.


def _total(s: Sums, norm_x: Value, norm_y: Value, d: Value) -> Value:
    return s[0]


def _root(s: Sums, norm_x: Value, norm_y: Value, d: Value) -> Value:
    return sqrt(s[0])


def _expanded(s: Sums, square_x: Value, square_y: Value, d: Value) -> Value:
    return square_x + square_y - 2.0 * s[0]


def _ratio(s: Sums, norm_x: Value, norm_y: Value, d: Value) -> Value:
    return s[0] / s[1]


def _angle(s: Sums, norm_x: Value, norm_y: Value, d: Value) -> Value:
    return 1.0 - minimum(maximum(s[0] / (norm_x * norm_y), -1.0), 1.0)


def _dice(s: Sums, norm_x: Value, norm_y: Value, d: Value) -> Value:
    return s[0] / (2.0 * s[1] + s[0])


# Binary metrics, from the counts of columns set in both rows, x only, y only and neither.


def _on_counts(name: str, formula: Callable[[Value, Value, Value, Value], Value]) -> Fold:
    def finish(s: Sums, set_x: Value, set_y: Value, d: Value) -> Value:
        return formula(s[0], set_x - s[0], set_y - s[0], d - set_x - set_y + s[0])

    return Fold(name, _overlap, finish, norm=lambda count: count, packed=True)


def _binary(name: str, formula: Callable[..., Value], *aliases: str) -> Metric:
    return Metric(name, _on_counts(name, formula), aliases, takes_weights=False)


def _yule(both: Value, x: Value, y: Value, neither: Value) -> Value:
    return 2.0 * x * y / maximum(both * neither + x * y, 1.0)


# Functions of two rows.


def _minkowski(u: np.ndarray, v: np.ndarray, weights_then_p: np.ndarray) -> float:
    p = weights_then_p[len(u)]
    total = 0.0
    for k in range(len(u)):
        total += weights_then_p[k] * math.pow(abs(u[k] - v[k]), p)
    return math.pow(total, 1.0 / p)


def _mahalanobis(u: np.ndarray, v: np.ndarray, inverse: np.ndarray) -> float:
    # Both products sum even and odd terms apart, like a paired fold.
    d = len(u)
    last = d - d % 2
    outer_even = outer_odd = outer_last = 0.0
    for i in range(d):
        even = odd = 0.0
        for k in range(0, last, 2):
            even += (u[k] - v[k]) * inverse[i * d + k]
            odd += (u[k + 1] - v[k + 1]) * inverse[i * d + k + 1]
        inner = even + odd
        if last < d:
            inner += (u[last] - v[last]) * inverse[i * d + last]
        term = (u[i] - v[i]) * inner
        if i == last:
            outer_last = term
        elif i % 2:
            outer_odd += term
        else:
            outer_even += term
    return math.sqrt(outer_even + outer_odd + outer_last)


def _jensenshannon(u: np.ndarray, v: np.ndarray, unused: np.ndarray) -> float:
    mass_u = mass_v = 0.0
    for k in range(len(u)):
        if u[k] < 0.0 or v[k] < 0.0:
            return math.inf
        mass_u += u[k]
        mass_v += v[k]
    if mass_u == 0.0 or mass_v == 0.0:
        return math.inf
    scale_u, scale_v = 1.0 / mass_u, 1.0 / mass_v
    total = 0.0
    for k in range(len(u)):
        p, q = u[k] * scale_u, v[k] * scale_v
        middle = (p + q) / 2.0
        if p > 0.0:
            total += p * math.log(p / middle)
        if q > 0.0:
            total += q * math.log(q / middle)
    # Rounding takes the sum below zero for proportional rows, where SciPy returns NaN.
    return 0.0 if total < 0.0 else math.sqrt(total / 2.0)


# Operands that NumPy prepares.


def _centred(X: np.ndarray) -> np.ndarray:
    return X - X.mean(axis=1, keepdims=True)


def _variances(X: np.ndarray) -> np.ndarray:
    return np.var(X, axis=0, ddof=1)


def _inverse_covariance(X: np.ndarray) -> np.ndarray:
    return np.linalg.inv(np.atleast_2d(np.cov(X.T))).T.copy()


def _weights_then_p(params: Mapping[str, Any], d: int) -> np.ndarray:
    return np.append(params.get("w", np.ones(d)), params["p"])


_COSINE = Fold("cosine", _products, _angle, norm=sqrt, paired=True)

#: SciPy weights the Euclidean distance after squaring, and the squared distance before.
WEIGHTED_EUCLIDEAN = Fold("euclidean", _squares_weighted_last, _root, weighted=True)

#: For rows on a grid so coarse that nothing is ever rounded; see `on_exact_grid`. The order of
#: operations is then free, and |x|² + |y|² - 2 x·y takes a third of them.
ON_GRID = {
    name: Fold(f"{name}_on_grid", _products, finish, norm=lambda square: square, fused=True)
    for name, finish in (("sqeuclidean", _expanded), ("euclidean", lambda *a: sqrt(_expanded(*a))))
}

METRICS = {
    metric.name: metric
    for metric in (
        Metric("euclidean", Fold("euclidean", _squares, _root), ("l2", "euclid", "eu", "e")),
        Metric("sqeuclidean", Fold("sqeuclidean", _squares, _total), ("sqeuclid", "sqe")),
        Metric(
            "cityblock", Fold("cityblock", _gaps, _total), ("manhattan", "l1", "cblock", "cb", "c")
        ),
        Metric(
            "chebyshev",
            Fold("chebyshev", _largest_gap, _total),
            ("chebychev", "cheby", "cheb", "ch", "linf", "infinity"),
        ),
        Metric("canberra", Fold("canberra", _relative_gaps, _total)),
        Metric("braycurtis", Fold("braycurtis", _gaps_and_totals, _ratio, sums=2)),
        Metric("cosine", _COSINE, ("cos",), takes_weights=False, undefined_on="zero"),
        Metric(
            "correlation",
            _COSINE,
            ("co",),
            takes_weights=False,
            rows=_centred,
            undefined_on="constant",
        ),
        Metric(
            "seuclidean",
            Fold("seuclidean", _squares_over_variance, _root, weighted=True, paired=True),
            ("se", "s"),
            parameters=("V",),
            estimate=("V", _variances),
            vector=lambda params, d: params["V"],
        ),
        Metric(
            "hamming",
            Fold("hamming", _mismatches, _ratio, sums=2),
            ("matching", "hamm", "ha", "h"),
            on_bits=_on_counts("hamming", lambda t, x, y, f: (x + y) / (t + x + y + f)),
        ),
        Metric(
            "dice",
            Fold("dice", _fuzzy_overlap, _dice, sums=2),
            takes_weights=False,
            on_bits=_on_counts("dice", lambda t, x, y, f: (x + y) / (2.0 * t + x + y)),
        ),
        _binary("jaccard", lambda t, x, y, f: (x + y) / maximum(t + x + y, 1.0), "jacc", "ja", "j"),
        _binary(
            "rogerstanimoto",
            lambda t, x, y, f: 2.0 * (x + y) / (t + f + 2.0 * (x + y)),
            "sokalmichener",
        ),
        _binary("russellrao", lambda t, x, y, f: (x + y + f) / (t + x + y + f)),
        _binary("sokalsneath", lambda t, x, y, f: 2.0 * (x + y) / (t + 2.0 * (x + y))),
        _binary("yule", _yule),
        Metric(
            "minkowski",
            RowFunction(_minkowski, transcendental=True),
            ("pnorm", "mi", "m"),
            parameters=("p", "w"),
            vector=_weights_then_p,
        ),
        Metric(
            "mahalanobis",
            RowFunction(_mahalanobis, lanewise=True),
            ("mahal", "mah"),
            parameters=("VI",),
            estimate=("VI", _inverse_covariance),
            vector=lambda params, d: params["VI"].ravel(),
        ),
        Metric(
            "jensenshannon",
            RowFunction(_jensenshannon, transcendental=True),
            ("js",),
            parameters=(),
            undefined_on="improper",
        ),
    )
}


def without_root(fold: Fold) -> Fold | None:
    """The fold that gives the squares, if the distance is the root of its one sum."""
    if fold.finish is not _root:
        return None
    return replace(fold, name=f"{fold.name}_squared", finish=_total)
