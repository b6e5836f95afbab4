"""Distances computed on demand from the observations."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..formulas.kinds import Fold, RowFunction
from .fills import fill_of, norms_of, side_of
from .jit import helper, inline, kernel
from .layout import CELLS_PER_COPY, CHUNK, padded
from .machine import address, address_of, aligned, call, pointer, shifted
from .source import DEAD, POINT, RECORD_TYPE, Source
from .tiles import PANEL, column_groups
from .vector import LANES

_CELLS_PER_BLOCK = 1 << 22
_RECORD_CELLS = 16

#: All that `lay_out` needs of a formula: the addresses of its fill and of its norms or 0, the side
#: of its panels, and whether it is paired.
Recipe = tuple[int, int, int, int]


class Points(Source):
    """The rows, copied into the layout that a formula's kernel reads."""

    def __init__(
        self, formula: Fold | RowFunction, rows: np.ndarray, vector: np.ndarray, seconds: float
    ) -> None:
        n, d = rows.shape
        _, norms, side, paired = recipe(formula)
        rows = packed(rows) if is_packed(formula) else rows
        self.seconds_per_pair = seconds
        self._panels = aligned((padded(n) // side, rows.shape[1], side))
        self._panels[n // side :] = 0.0
        step = LANES * (1 + CELLS_PER_COPY // (LANES * rows.shape[1]))
        for i in range(0, n, step):
            block = np.array(rows[i : i + step], np.float64, order="C")
            _to_panels(block, self._panels[i // side :], side, paired)
        self._norms, self._vector = np.empty(padded(n)), in_order(formula, vector)
        super().__init__(
            n,
            fill_of(formula),
            span=CHUNK,
            data=address_of(self._panels),
            depth=rows.shape[1],
            d=d,
            vector=address_of(self._vector),
            norms=address_of(self._norms),
        )
        if norms:
            _fill_norms(self.record, norms, padded(n))

    def keep(self, columns: np.ndarray) -> None:
        _keep_points(self._panels.view(np.uint64), columns)
        self._norms[: len(columns)] = self._norms[columns]

    def words(self) -> tuple[np.ndarray, np.ndarray]:
        return self._panels.view(np.uint64), self._norms.view(np.uint64).reshape(-1, 1, 1)


def packed(rows: np.ndarray) -> np.ndarray:
    """Words of bits, typed as floats: kernels only ever move them."""
    n, d = rows.shape
    octets = np.zeros((n, -(-d // 64) * 8), np.uint8)
    step = max(1, _CELLS_PER_BLOCK // d)
    for i in range(0, n, step):
        block = rows[i : i + step]
        block = block if block.dtype == np.bool_ else block != 0
        octets[i : i + step, : -(-d // 8)] = np.packbits(block, axis=1)
    return octets.view(np.float64)


def is_packed(formula: Fold | RowFunction) -> bool:
    return isinstance(formula, Fold) and formula.packed


def in_order(formula: Fold | RowFunction, vector: np.ndarray) -> np.ndarray:
    """A copy of the vector, with a fold's weights in the order of its coordinates."""
    if isinstance(formula, Fold) and formula.weighted and formula.paired:
        return np.concatenate([vector[group] for group in column_groups(formula, len(vector))])
    return vector.copy()


def recipe(formula: Fold | RowFunction) -> Recipe:
    if isinstance(formula, RowFunction):
        return fill_of(formula).address, 0, side_of(formula), 0
    norms = norms_of(formula).address if formula.norm else 0
    return fill_of(formula).address, norms, side_of(formula), int(formula.paired)


@inline
def laid_out_length(n: int, depth: int) -> int:
    return _RECORD_CELLS + (n + CHUNK) * (depth + 2)


@inline
def lay_out(rows: np.ndarray, d: int, vector: np.ndarray, recipe: Recipe, cells: Any) -> Any:
    """The record of `Points`, made in `laid_out_length` cells without a return to Python."""
    (n, depth), count, (fill, norms, side, paired) = rows.shape, len(rows) + 31 & -32, recipe
    s = pointer(address(cells), RECORD_TYPE)
    s.fill, s.depth, s.d, s.vector = fill, depth, d, address(shifted(vector, 0))
    s.born = address(shifted(cells, _RECORD_CELLS))
    s.norms, s.data = s.born + 8 * count, s.born + 16 * count
    born, panels = pointer(s.born, np.int32), pointer(s.data, np.float64)
    for j in range(count):
        born[j] = POINT if j < n else DEAD
    for k in range(n // side * side * depth, count * depth):
        panels[k] = 0.0
    _put_rows(rows, panels, side, paired)
    if norms:
        call(norms, (s, count))
    return s


@helper
def is_finite(rows: np.ndarray) -> bool:
    """Some metrics would hide a NaN."""
    finite, cells = True, shifted(rows, 0)
    for k in range(rows.size):
        finite &= abs(cells[k]) < math.inf
    return finite


@inline
def swap_points(s: Any, i: int, j: int) -> None:
    """For a fold's panels."""
    words, norms = pointer(s.data, np.int64), pointer(s.norms, np.int64)
    first = shifted(words, (i & -PANEL) * s.depth + i % PANEL)
    second = shifted(words, (j & -PANEL) * s.depth + j % PANEL)
    for k in range(0, s.depth * PANEL, PANEL):
        first[k], second[k] = second[k], first[k]
    norms[i], norms[j] = norms[j], norms[i]


@helper
def _put_rows(rows: np.ndarray, panels: Any, side: int, paired: int) -> None:
    """Coordinates go in the order of `column_groups`."""
    depth = rows.shape[1]
    half = depth // 2 if paired else 0
    for first in range(0, len(rows), side):
        count = min(side, len(rows) - first)
        for k in range(depth):
            place = k // 2 + k % 2 * half if k < 2 * half else k
            origin, target = (
                shifted(rows, first * depth + k),
                shifted(panels, first * depth + place * side),
            )
            for lane in range(count):
                target[lane] = origin[lane * depth]


_to_panels = kernel(_put_rows)


@kernel
def _keep_points(panels: np.ndarray, columns: np.ndarray) -> None:
    side = panels.shape[2]
    for new in range(len(columns)):
        old = columns[new]
        target, origin = panels[new // side, :, new % side], panels[old // side, :, old % side]
        for k in range(len(target)):
            target[k] = origin[k]


@kernel
def _fill_norms(record: np.ndarray, function: int, count: int) -> None:
    call(function, (record[0], count))
