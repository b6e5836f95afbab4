"""Distances between sparse rows, with the bits that the dense rows would give.

Two zeros add nothing to a sum, so only the order of the other terms matters. The entries are
indexed by coordinate, which lets one row meet many others while every sum keeps its order.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ..formulas.kinds import Fold, SparseFold
from .jit import callback, helper, inline
from .layout import BLOCK, CHUNK, padded
from .machine import address_of, pointer, shifted, stack_cells
from .source import FILL, Source
from .tiles import column_groups
from .vector import LANES, load, store, traced

# The record's `data` points to the addresses of these arrays, then to the ends of a fold's groups.
_ROW_STARTS, _ROW_COORDINATES, _ROW_VALUES, _STARTS, _COORDINATES, _POINTS, _VALUES, _ENDS = range(
    8
)


class SparsePoints(Source):
    """Holds the entries twice: by point, and in the order in which a sweep meets them."""

    def __init__(self, formula: SparseFold, rows: Any, seconds: float) -> None:
        """`rows` is a SciPy CSR array in canonical form."""
        (n, d), fold = rows.shape, formula.fold
        self.seconds_per_pair, self._formula = seconds, formula
        groups = [np.arange(*group.indices(d)) for group in column_groups(fold, d)]
        self._rows = rows[:, np.concatenate(groups)].sorted_indices()
        if fold.packed:
            self._rows.data[:] = 1.0
        self._table, self._norms = np.full(_ENDS + 3, d), np.ones(padded(n))
        self._table[_ENDS : _ENDS + len(groups)] = np.cumsum([len(group) for group in groups])
        self._index()
        fields = {"data": address_of(self._table), "norms": address_of(self._norms)}
        super().__init__(n, _sparse_fill(formula), span=BLOCK, d=d, **fields)
        if fold.norm:
            _sparse_norms(fold).ctypes(address_of(self._table), address_of(self._norms), n)

    def keep(self, columns: np.ndarray) -> None:
        self._rows, self._norms[: len(columns)] = self._rows[columns], self._norms[columns]
        self._index()

    def words(self) -> tuple[np.ndarray, np.ndarray]:
        raise TypeError("Sparse rows cannot be moved about in place.")

    def _index(self) -> None:
        rows, (n, d) = self._rows, self._rows.shape
        row_starts = np.pad(rows.indptr.astype(np.int64), (0, padded(n) + CHUNK - n), "edge")
        points = np.repeat(np.arange(n, dtype=np.int32), np.diff(rows.indptr))
        coordinates = rows.indices.astype(np.int32)
        # Where only shared coordinates count, each one lists its points. Otherwise every entry is
        # met, so each chunk of points lists its entries by coordinate.
        if self._formula.shared_only:
            order = np.argsort(coordinates, kind="stable")
            starts = np.searchsorted(coordinates[order], np.arange(d + 1))
        else:
            order, starts = np.lexsort((coordinates, points // CHUNK)), row_starts[::CHUNK].copy()
        met = (coordinates[order], points[order], rows.data[order])
        self._arrays = (row_starts, coordinates, rows.data, starts, *met)
        self._table[:_ENDS] = [address_of(array) for array in self._arrays]


def _step(fold: Fold) -> Any:
    if fold.packed:  # the values are all 1
        return traced(lambda total, x, y: total + x * y)
    return traced(lambda total, x, y, w: fold.advance((total,), x, y, w)[0], 1.0)


@inline
def _row(table: Any, x: int) -> tuple[Any, Any, int, int]:
    starts = pointer(table[_ROW_STARTS], np.int64)
    coordinates = pointer(table[_ROW_COORDINATES], np.int32)
    return coordinates, pointer(table[_ROW_VALUES], np.float64), starts[x], starts[x + 1]


@functools.cache
def _sparse_norms(fold: Fold) -> Any:
    assert fold.norm
    step, norm = _step(fold), traced(fold.norm)

    def norms(address: int, out: int, n: int) -> None:
        table = pointer(address, np.int64)
        for x in range(n):
            coordinates, values, first, last = _row(table, x)
            total = 0.0
            for group in range(3):
                part = 0.0 if group == 1 else total
                while first < last and coordinates[first] < table[_ENDS + group]:
                    part, first = step(part, values[first], values[first]), first + 1
                total = total + part if group == 1 else part
            pointer(out, np.float64)[x] = norm(total)

    return callback(norms, "void(intp, intp, intp)", fold.key)


@functools.cache
def _sparse_fill(formula: SparseFold) -> Any:
    fold, paired = formula.fold, formula.fold.paired
    meet = (_meet_shared if formula.shared_only else _meet_all)(_step(fold))
    finish = traced(lambda total, *norms_and_d: fold.finish((total,), *norms_and_d))
    width = BLOCK if formula.shared_only else CHUNK

    def fill(s: Any, x: int, rows: int, lo: int, hi: int, out: Any, stride: int) -> None:
        table, norms = pointer(s.data, np.int64), pointer(s.norms, np.float64)
        sums, odd = stack_cells(BLOCK, np.float64), stack_cells(BLOCK, np.float64)
        for first in range(lo & -CHUNK, hi, width):
            for i in range(x, x + rows):
                for j in range(0, width, LANES):
                    store(sums, j, 0.0)
                    store(odd, j, 0.0)
                meet(table, i, 0, table[_ENDS], first, sums)
                if paired:
                    meet(table, i, table[_ENDS], table[_ENDS + 1], first, odd)
                    for j in range(0, width, LANES):
                        store(sums, j, load(sums, j) + load(odd, j))
                    meet(table, i, table[_ENDS + 1], s.d, first, sums)
                for j in range(max(first, lo), min(first + width, hi), LANES):
                    distances = finish(load(sums, j - first), norms[i], load(norms, j), s.d)
                    store(out, (i - x) * stride + j - lo, distances)

    return callback(fill, FILL, fold.key)


@inline
def _first_from(items: Any, lo: int, hi: int, least: int) -> int:
    while lo < hi:
        middle = (lo + hi) >> 1
        lo, hi = (middle + 1, hi) if items[middle] < least else (lo, middle)
    return lo


def _meet_shared(step: Any) -> Any:
    @helper
    def meet_shared(table: Any, x: int, low: int, high: int, first: int, sums: Any) -> None:
        """Add coordinates `low` to `high` of x to the sums of the block of points at `first`."""
        own, own_values, begin, end = _row(table, x)
        starts, points = pointer(table[_STARTS], np.int64), pointer(table[_POINTS], np.int32)
        values, sums = pointer(table[_VALUES], np.float64), shifted(sums, -first)
        for k in range(_first_from(own, begin, end, low), _first_from(own, begin, end, high)):
            stop = starts[own[k] + 1]
            e = _first_from(points, starts[own[k]], stop, first)
            while e < stop and points[e] < first + BLOCK:
                sums[points[e]] = step(sums[points[e]], own_values[k], values[e])
                e += 1

    return meet_shared


def _meet_all(step: Any) -> Any:
    @helper
    def meet_all(table: Any, x: int, low: int, high: int, first: int, sums: Any) -> None:
        """As `meet_shared`, for a chunk of points."""
        own, own_values, begin, end = _row(table, x)
        chunk = shifted(pointer(table[_STARTS], np.int64), first // CHUNK)
        coordinates = pointer(table[_COORDINATES], np.int32)
        points, values = pointer(table[_POINTS], np.int32), pointer(table[_VALUES], np.float64)
        e = _first_from(coordinates, chunk[0], chunk[1], low)
        stop, last = _first_from(coordinates, e, chunk[1], high), _first_from(own, begin, end, high)
        column = stack_cells(CHUNK, np.float64)
        for k in range(_first_from(own, begin, end, low), last + 1):
            while e < stop and (k == last or coordinates[e] < own[k]):
                sums[points[e] - first] = step(sums[points[e] - first], 0.0, values[e])
                e += 1
            if k < last:
                for j in range(0, CHUNK, LANES):
                    store(column, j, 0.0)
                while e < stop and coordinates[e] == own[k]:
                    column[points[e] - first], e = values[e], e + 1
                for j in range(0, CHUNK, LANES):
                    store(sums, j, step(load(sums, j), own_values[k], load(column, j)))

    return meet_all
