"""Distances read from the upper triangle of a matrix, condensed or square."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .gather import AHEAD, LIST_CELLS, list_columns
from .jit import callback, kernel
from .layout import BLOCK, CHUNK, padded
from .machine import address_of, pointer, prefetch, shifted, stack_cells
from .source import FILL, POINT, Source, fill

_ROWS_PER_STEP = 256


def condensed_starts(n: int) -> np.ndarray:
    """For i < j, the distance is at `starts[i] + j`."""
    i = np.arange(n)
    return i * (2 * n - 3 - i) // 2 - 1


class Matrix(Source):
    """An array that is read where it lies, whatever its strides, and never written."""

    seconds_per_pair = 4e-9

    def __init__(self, values: np.ndarray, n: int) -> None:
        self._starts, self._origins = np.zeros((2, padded(n)), np.int64)
        # Offsets count bytes: entry (i, j) is at starts[i] + origins[j].
        self._origins[:n] = np.arange(n) * values.strides[-1]
        rows = condensed_starts(n) if values.ndim == 1 else np.arange(n)
        self._starts[:n] = rows * values.strides[0]
        # Padding reads a cell that exists.
        self._starts[n:], self._origins[n:] = self._starts[n - 1], self._origins[n - 1]
        self._values = values
        super().__init__(
            n,
            _matrix_fill(values.dtype.name),
            span=BLOCK,
            adjacent=n if values.strides[-1] == values.itemsize else 0,
            data=values.ctypes.data,
            starts=address_of(self._starts),
            origins=address_of(self._origins),
        )

    def keep(self, columns: np.ndarray) -> None:
        self.record["adjacent"] = 0
        for offsets in (self._starts, self._origins):
            offsets[: len(columns)] = offsets[columns]
            offsets[len(columns) :] = offsets[len(columns) - 1]

    def words(self) -> tuple[np.ndarray, np.ndarray]:
        self.record["adjacent"] = 0
        starts, origins = self._starts.view(np.uint64), self._origins.view(np.uint64)
        return starts.reshape(-1, 1, 1), origins.reshape(-1, 1, 1)


class Triangle(Matrix):
    """Our own condensed matrix. It ends a buffer whose front holds the merged clusters' rows."""

    def __init__(self, buffer: np.ndarray, n: int) -> None:
        self._buffer, self._pairs = buffer, n * (n - 1) // 2
        super().__init__(buffer[len(buffer) - self._pairs :], n)

    def shrink(self) -> np.ndarray:
        """Repack the pairs of unmerged points at the end, and return the longer front."""
        self.record["adjacent"] = 0
        is_point = self.born == POINT
        points = np.flatnonzero(is_point)
        p, values = len(points), self._buffer[len(self._buffer) - self._pairs :]
        kept = p * (p - 1) // 2
        starts = condensed_starts(p) + (self._pairs - kept)
        old = (self._starts[points] // 8, self._origins[points] // 8)
        for stop in range(p, 0, -_ROWS_PER_STEP):  # in steps, so that Ctrl-C gets through
            _repack(values, *old, starts, max(0, stop - _ROWS_PER_STEP), stop)
        self._starts[points] = 8 * starts
        self._origins[:] = 8 * np.maximum(np.cumsum(is_point) - 1, 0)
        return self._buffer[: len(self._buffer) - kept]


@kernel
def _repack(
    values: np.ndarray, starts: np.ndarray, origins: np.ndarray, new: np.ndarray, lo: int, hi: int
) -> None:
    # Every entry moves towards the end, so going backwards overwrites none that is still needed.
    for i in range(hi - 1, lo - 1, -1):
        for j in range(len(new) - 1, i, -1):
            values[new[i] + j] = values[starts[i] + origins[j]]


@functools.cache
def _matrix_fill(dtype: str) -> Any:
    item = np.dtype(dtype).type

    def fill(s: Any, x: int, rows: int, lo: int, hi: int, out: Any, stride: int) -> None:
        starts, origins = pointer(s.starts, np.int64), pointer(s.origins, np.int64)
        points, column = stack_cells(LIST_CELLS, np.uint32), s.data + origins[x]
        # Left of the diagonal each value is a cache miss, so only the needed ones are read.
        for first in range(lo, min(hi, x) if rows == 1 else lo, BLOCK):
            end = min(first + BLOCK, hi, x)
            count = list_columns(pointer(s.born, np.int32), first, end, POINT, POINT, points)
            while count and points[count - 1] >= x:
                count -= 1
            for k in range(-AHEAD, count):
                if k + AHEAD < count:
                    prefetch(pointer(column + starts[points[k + AHEAD]], item))
                if k >= 0:
                    out[points[k] - lo] = pointer(column + starts[points[k]], item)[0]
        for i in range(x, x + rows):
            row, target = s.data + starts[i], shifted(out, (i - x) * stride - lo)
            first = max(lo, i + 1)
            if hi <= s.adjacent and first < hi:  # so many columns still lie side by side
                run = shifted(pointer(row + origins[first], item), -first)
                for j in range(first, hi):
                    target[j] = run[j]
                continue
            for j in range(first, hi):
                target[j] = pointer(row + origins[j], item)[0]

    return callback(fill, FILL, dtype)


@kernel
def fill_triangle(
    record: np.ndarray, n: int, out: np.ndarray, area: tuple[int, int, int, int], tile: np.ndarray
) -> None:
    """Write the part of the condensed matrix in rows `top:bottom` and columns `left:right`."""
    top, bottom, left, right = area
    band, width = tile.shape
    for x in range(top, bottom, band):
        rows = min(band, bottom - x)
        for lo in range(max(left, x & -CHUNK), right, width):
            hi = min(lo + width, right)
            fill(record[0], x, rows, lo, hi, shifted(tile, 0), width)
            for i in range(x, min(x + rows, n)):
                first = max(lo, i + 1)
                target = shifted(out, i * (2 * n - 3 - i) // 2 - 1 + first)
                computed = shifted(tile, (i - x) * width + first - lo)
                for j in range(min(hi, n) - first):
                    target[j] = computed[j]
