"""Put points in k-d order: each aligned run of 2^k of them is split in half by one coordinate."""

from __future__ import annotations

import math

import numpy as np

from ..jit import helper, inline, kernel
from .clusters import signed, unsigned

_SAMPLE = 32


@kernel
def arrange(
    points: np.ndarray, order: np.ndarray, keys: np.ndarray, span: int, last_span: int
) -> None:
    """Split the runs of `order` of length `span`, then their halves, down to `last_span`."""
    while span >= last_span:
        for lo in range(0, len(order) - span // 2, span):
            run = order[lo : lo + span]
            axis = _widest_axis(points, run)
            for k in range(len(run)):
                keys[k] = points[unsigned(run[k]), axis]
            _select(keys, run, span // 2)
        span //= 2


@inline
def _widest_axis(points: np.ndarray, run: np.ndarray) -> int:
    widest, width, step = 0, -1.0, max(1, len(run) // _SAMPLE)
    for axis in range(points.shape[1]):
        low, high = math.inf, -math.inf
        for k in range(0, len(run), step):
            x = points[unsigned(run[unsigned(k)]), axis]
            low, high = min(low, x), max(high, x)
        if high - low > width:
            widest, width = axis, high - low
    return unsigned(widest)


@helper
def _select(keys: np.ndarray, run: np.ndarray, rank: int) -> None:
    """Quickselect: bring the `rank` least keys to the front."""
    lo, hi, noise = 0, len(run), rank
    while lo < rank < hi:
        # Scattered samples, since sorted and periodic input defeat fixed places.
        noise = (noise * 1103515245 + 12345) & 0x7FFFFFFF
        third = (hi - lo) // 3
        first = lo + (noise * third >> 31)
        x, y, z = keys[first], keys[first + third], keys[hi - 1 - (first - lo)]
        pivot = max(min(x, y), min(max(x, y), z))
        below = _partition(keys, run, lo, hi, pivot, False)
        if below == lo:
            lo = _partition(keys, run, lo, hi, pivot, True)
        elif below <= rank:
            lo = below
        else:
            hi = below


@inline
def _partition(
    keys: np.ndarray, run: np.ndarray, lo: int, hi: int, pivot: float, or_equal: bool
) -> int:
    """Every key is swapped, which is cheaper than a branch that cannot be predicted."""
    edge = unsigned(lo)
    for k in range(unsigned(lo), unsigned(hi)):
        key, point = keys[k], run[k]
        keys[k], run[k] = keys[edge], run[edge]
        keys[edge], run[edge] = key, point
        edge += unsigned(key <= pivot if or_equal else key < pivot)
    return signed(edge)
