"""The means in float32, and the lower bound on a cost that one dot product of them gives.

With u = 2^-24, rounding two vectors changes their squared gap by at most 4u(|x|² + |y|²), the dot
product errs by at most d·u times the same, and the few steps that follow add under 16u. Each
squared norm is therefore stored less a share (d + 32)u of itself, and less a term for underflow.
Shifting and scaling the means first keeps that share small and every step within range.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..jit import inline, kernel
from ..machine import aligned
from ..vector import LANES
from .clusters import Clusters, unsigned

NORM, GIVE, SPREAD, TERMS = 0, 1, 2, 3
_LONGEST = 38  # log2 of the longest vector. With `_LEAST_GIVE`, bounds stay below 2^120.
_LEAST_GIVE = 2.0**-40  # raising `give` only lowers a bound
_UNDERFLOW = 2.0**-100
_MARGIN = 2.0**-20  # for a term that passes through a few roundings


class Sketch(NamedTuple):
    rows: np.ndarray  # padded with zeros to whole vectors
    terms: np.ndarray  # by cluster: NORM, GIVE and SPREAD
    centre: np.ndarray
    scale: float  # of coordinates
    give_scale: float
    unit: float  # the cost that a bound of 1 stands for
    shrink: float


def make_sketch(c: Clusters, centre: np.ndarray, extent: float) -> Sketch:
    """Room for the sketch of means that lie within `extent` of `centre`."""
    n, d = c.means.shape
    scale = 2.0 ** min(_LONGEST - math.frexp(extent)[1], 300)
    give_scale = 2.0 ** -math.frexp(c.give.max())[1]
    rows = aligned((n, -(-d // LANES) * LANES), np.float32)
    unit, shrink = give_scale / scale / scale, 1 - math.expm1((d + 32) * 2.0**-24)
    return Sketch(rows, np.empty((n, TERMS), np.float32), centre, scale, give_scale, unit, shrink)


@inline
def draw(c: Clusters, sketch: Sketch, i: int) -> None:
    d, squares = c.means.shape[1], 0.0
    for k in range(d):
        x = sketch.rows[i, k] = (c.means[i, k] - sketch.centre[k]) * sketch.scale
        squares += x * x
    for k in range(d, sketch.rows.shape[1]):
        sketch.rows[i, k] = 0.0
    sketch.terms[i, NORM] = squares * sketch.shrink - _UNDERFLOW
    sketch.terms[i, GIVE] = max(c.give[i] * sketch.give_scale, _LEAST_GIVE)
    sketch.terms[i, SPREAD] = c.spread[i] / sketch.unit * (1 - _MARGIN)


@kernel
def draw_all(c: Clusters, sketch: Sketch, changed: np.ndarray) -> None:
    for i in changed:
        draw(c, sketch, i)


@inline
def bound(sketch: Sketch, j: int, products: Any, norm: Any, give: Any, spread: Any) -> Any:
    """From cluster j to one with the given terms, or to a vector of them. `products` is -2 x·y."""
    terms, row = sketch.terms, unsigned(j)
    squares = products + (norm + terms[row, NORM])
    return squares / (give + terms[row, GIVE]) + (spread + terms[row, SPREAD])


@inline
def threshold(sketch: Sketch, limit: float) -> Any:
    """Whatever costs less than `limit` has a bound below this."""
    return np.float32(limit / sketch.unit + abs(limit / sketch.unit) * _MARGIN + _UNDERFLOW)
