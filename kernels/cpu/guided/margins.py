"""How far SciPy's centroid or median distance can lie from the gap between two means.

docs/large.md derives the bound.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ..jit import inline
from ..means.clusters import Clusters, squared_gap
from .scan import norm_of

_ROUNDING, _UNDERFLOW = 2.0**-53, 1e-280
_SLACK = 2.0**-24


class Margins(NamedTuple):
    norm: float
    place: float  # of a gap
    relative: float  # of its square
    absolute: float


@inline
def margins(c: Clusters, s: Any, x: int) -> Margins:
    """For the distances from cluster x, given the largest `depth` and `spread` so far in `s`."""
    norm, relative = norm_of(c.means, x), 4 * _ROUNDING * (16 * s.depth + c.means.shape[1] + 16)
    place = 4 * _ROUNDING * (s.depth + 2) * norm
    return Margins(norm, place, relative, 4 * relative * s.spread + _UNDERFLOW)


@inline
def rival(square: float, m: Margins) -> float:
    """The interval of any squared gap above this lies wholly above that of `square`."""
    # As (gap + e)² <= (1 + t)·gap² + (1 + 1/t)·e² for any t, no root is needed.
    return (square + 3 * m.absolute) * (1 + 4 * m.relative + 4 * _SLACK) + 8 * m.place**2 / _SLACK


@inline
def interval(c: Clusters, x: int, y: int, m: Margins) -> tuple[float, float]:
    gap = math.sqrt(squared_gap(c.means, x, y))
    low = max(gap - m.place, 0.0) ** 2 * (1 - m.relative) - m.absolute
    return math.sqrt(max(low, 0.0)), math.sqrt((gap + m.place) ** 2 * (1 + m.relative) + m.absolute)
