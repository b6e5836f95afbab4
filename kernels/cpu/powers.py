"""The Minkowski distance on vectors, with the bits of the C library's `pow` and few calls of it.

glibc's `pow` errs by at most 0.54 of a last place. So where a whole power lies within 0.45 of a
place from a float, `pow` can only return that float, and a few exact products find it.
"""

from __future__ import annotations

import math
import platform
from typing import Any

import numpy as np

from .jit import inline
from .machine import has_fused_add, lowest_bit, stack_cells
from .vector import LANES, bits, filled, load, multiply_add, store

_MOST = 16
_WIDENED = 0.5 / 0.45
_LEAST_EXACT = 1e-280  # below this, the products' rounding errors may underflow


def largest_shortcut() -> int:
    """The largest exponent for which products may stand in for this machine's `pow`."""
    library, version = platform.libc_ver()
    known = library == "glibc" and tuple(map(int, version.split(".")[:2])) >= (2, 28)
    return _MOST if known and has_fused_add() else 0


def minkowski_up_to(most: int) -> Any:
    def minkowski(u: np.ndarray, v: Any, weights_then_p: Any, lanes: int) -> Any:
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
