"""The metrics that call `pow` or `log`, on vectors, with the bits of their plain formulas.

Only the wanted lanes go through the C library, one straight after another, so that calls overlap.
glibc's `pow` errs by at most 0.54 of a last place. So where a whole power lies within 0.45 of a
place from a float, `pow` can only return that float, and a few exact products find it.
"""

from __future__ import annotations

import functools
import math
import platform
from typing import Any

import numpy as np

from .jit import inline
from .machine import has_fused_add, lowest_bit, stack_cells
from .vector import LANES, bits, filled, lanes_of, load, multiply_add, select, store

_MOST = 16
_WIDENED = 0.5 / 0.45
_LEAST_EXACT = 1e-280  # below this, the products' rounding errors may underflow


@functools.cache
def versions() -> dict[str, tuple[Any, str]]:
    """By the name of the plain formula: a function on lanes, and a key for its code."""
    most = _largest_shortcut()
    return {
        "_minkowski": (inline(_minkowski_up_to(most)), f"minkowski_{most}"),
        "_jensenshannon": (_jensenshannon, "jensenshannon"),
    }


def _largest_shortcut() -> int:
    """The largest exponent for which products may stand in for this machine's `pow`."""
    library, version = platform.libc_ver()
    known = library == "glibc" and tuple(map(int, version.split(".")[:2])) >= (2, 28)
    return _MOST if known and has_fused_add() else 0


def _minkowski_up_to(most: int) -> Any:
    def minkowski(u: np.ndarray, v: Any, weights_then_p: Any, lanes: int, later: int) -> Any:
        p, total = weights_then_p[len(u)], filled(0.0)
        whole = int(p) if 2 <= p <= most and p == int(p) else 0
        for k in range(len(u)):
            total += weights_then_p[k] * _powers(abs(u[k] - v[k]), p, whole, lanes)
        return _powers(total, 1.0 / p, 0, lanes)

    return minkowski


@inline
def _powers(x: Any, p: float, whole: int, lanes: int) -> Any:
    """`x**p` in the given lanes, where x >= 0. `whole` is p, or 0 to leave them all to `pow`."""
    bases, results = stack_cells(LANES, np.float64), stack_cells(LANES, np.float64)
    high, low = x, filled(0.0)
    for _ in range(whole - 1):
        product = high * x
        high, low = product, multiply_add(low, x, multiply_add(high, x, 0.0 - product))
    nearest = high + low
    if whole:
        clear = (high - nearest + low) * _WIDENED + nearest == nearest
        lanes &= ~bits(clear & (nearest > _LEAST_EXACT) | (x == 0.0))
    store(bases, 0, x)
    store(results, 0, nearest)
    while lanes:
        results[lowest_bit(lanes)] = math.pow(bases[lowest_bit(lanes)], p)
        lanes &= lanes - 1
    return load(results, 0)


@inline
def _jensenshannon(u: np.ndarray, v: Any, unused: Any, lanes: int, later: int) -> Any:
    mass_u, mass_v, total, improper = filled(0.0), filled(0.0), filled(0.0), 0
    for k in range(len(u)):
        mass_u, mass_v = mass_u + u[k], mass_v + v[k]
        improper |= bits((v[k] < 0.0) | (filled(u[k]) < 0.0))
    improper |= bits((mass_u == 0.0) | (mass_v == 0.0))
    scale_u, scale_v = 1.0 / mass_u, 1.0 / mass_v
    for k in range(len(u)):
        p, q = u[k] * scale_u, v[k] * scale_v
        p, q = select(lanes_of(later), p, q), select(lanes_of(later), q, p)  # lower row first
        middle = (p + q) / 2.0
        total = _add_entropy(_add_entropy(total, p, middle, lanes), q, middle, lanes)
    return select(lanes_of(improper), math.inf, select(total < 0.0, 0.0, math.sqrt(total / 2.0)))


@inline
def _add_entropy(total: Any, share: Any, middle: Any, lanes: int) -> Any:
    cells = stack_cells(LANES, np.float64)
    store(cells, 0, share / middle)
    lanes &= bits(share > 0.0)
    while lanes:
        cells[lowest_bit(lanes)] = math.log(cells[lowest_bit(lanes)])
        lanes &= lanes - 1
    return select(share > 0.0, total + share * load(cells, 0), total)
