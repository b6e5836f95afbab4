"""Reductions over a rectangle of the distance matrix, one tile at a time.

An area is `(top, bottom, left, right)`, with no alignment. Only its pairs i < j count, and each
updates both of its rows, so areas that run together must share no row or column.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .jit import helper, kernel
from .layout import CHUNK
from .machine import aligned, shifted
from .source import BAND, fill
from .vector import LANES, load, select, smallest, store
from .vector import total as sum_of_lanes

Area = tuple[int, int, int, int]

_ROWS, _WIDTH = 32, 128
_STRIDE = _WIDTH + 8  # so that a column of the tile spreads over the cache's sets


def make_tile() -> np.ndarray:
    return aligned((_ROWS, _STRIDE))


def tiles(area: Area) -> Iterator[Area]:
    """An area's tiles, in the order of the kernels here, for when all of it would take too long."""
    top, bottom, left, right = area
    for x in range(top, bottom, _ROWS):
        for lo in range(max(left, x & -CHUNK), right, _WIDTH):
            yield x, min(x + _ROWS, bottom), lo, min(lo + _WIDTH, right)


@helper
def _upper_tile(source: Any, area: Area, x: int, lo: int, tile: np.ndarray) -> tuple[int, int]:
    """Fill the tile at (x, lo), with zeros where a pair does not count; return its shape."""
    _, bottom, left, right = area
    rows, width = min(_ROWS, bottom - x), min(_WIDTH, (right - lo + CHUNK - 1) & -CHUNK)
    fill(source, x, (rows + BAND - 1) & -BAND, lo, lo + width, shifted(tile, 0), _STRIDE)
    for r in range(rows):
        for j in range(min(max(left, x + r + 1) - lo, width)):
            tile[r, j] = 0.0
        for j in range(right - lo, width):
            tile[r, j] = 0.0
    return rows, width


@kernel
def add_group_sums(
    record: np.ndarray, area: Area, groups: np.ndarray, sums: np.ndarray, tile: np.ndarray
) -> None:
    """Add each distance (i, j) to `sums[groups[i], j]` and to `sums[groups[j], i]`.

    The area starts on multiples of `CHUNK`.
    """
    top, bottom, left, right = area
    for x in range(top, bottom, _ROWS):
        for lo in range(max(left, x & -CHUNK), right, _WIDTH):
            rows, width = _upper_tile(record[0], area, x, lo, tile)
            width = min(width, right - lo)
            for r in range(rows):
                target, computed = sums[groups[x + r], lo:], tile[r]
                for j in range(width):
                    target[j] += computed[j]
            for j in range(width):
                target = sums[groups[lo + j], x:]
                for r in range(rows):
                    target[r] += tile[r, j]


@kernel
def survey(
    record: np.ndarray, area: Area, total: np.ndarray, reach: np.ndarray, tile: np.ndarray
) -> None:
    """Add each distance (i, j) to `total[i]` and `total[j]`, and raise `reach[i]` to it."""
    top, bottom, left, right = area
    for x in range(top & -BAND, bottom, _ROWS):
        for lo in range(max(left, x) & -CHUNK, right, _WIDTH):
            rows, width = _upper_tile(record[0], area, x, lo, tile)
            for r in range(max(0, top - x), rows):
                _reduce_row(tile[r], width, total[x + r :], reach[x + r :])
                first = max(left, lo)
                target, computed = total[first:], tile[r, first - lo :]
                for j in range(min(lo + width, right) - first):
                    target[j] += computed[j]


@helper
def _reduce_row(row: np.ndarray, width: int, total: np.ndarray, reach: np.ndarray) -> None:
    added = largest = load(row, 0)
    for j in range(LANES, width, LANES):
        values = load(row, j)
        added, largest = added + values, select(values > largest, values, largest)
    reach[0] = max(reach[0], -smallest(0.0 - largest))
    total[0] += sum_of_lanes(added)


@kernel
def find_nearest(
    record: np.ndarray, count: int, span: tuple[int, int], out: np.ndarray, tile: np.ndarray
) -> None:
    """For the columns in `span`, the nearest of the first `count`, lowest on ties; else -1.

    `span` starts on a multiple of `CHUNK`, and `out` is padded to one.
    """
    first, last = span
    for lo in range(first, last, _WIDTH):
        hi = min(lo + _WIDTH, (last + CHUNK - 1) & -CHUNK)
        best, index = out[0, lo - first :], out[1, lo - first :]
        for j in range(hi - lo):
            best[j], index[j] = np.inf, -1.0
        for x in range(0, count, _ROWS):
            rows = min(_ROWS, count - x)
            fill(record[0], x, (rows + BAND - 1) & -BAND, lo, hi, shifted(tile, 0), _STRIDE)
            for j in range(0, hi - lo, LANES):
                least, where = load(best, j), load(index, j)
                for r in range(rows):
                    values = load(tile, r * _STRIDE + j)
                    nearer = values < least
                    least, where = select(nearer, values, least), select(nearer, x + r, where)
                store(best, j, least)
                store(index, j, where)
