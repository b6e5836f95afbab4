"""Faster formulas for rows whose arithmetic involves no rounding: the bits stay SciPy's."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from .kinds import Fold
from .metrics import ON_GRID

_CELLS_PER_BLOCK = 1 << 16


def exact_shortcut(fold: Fold, rows: np.ndarray) -> Fold:
    """A fold with fused multiply-adds that gives the same results on `rows`, if there is one."""
    if fold.name == "cosine" and rows.dtype.itemsize <= (4 if rows.dtype.kind == "f" else 2):
        return replace(fold, fused=True)  # a product of two 24-bit numbers fits in 53 bits
    if fold.name in ON_GRID and not fold.weighted and on_exact_grid(rows):
        return ON_GRID[fold.name]
    return fold


def on_exact_grid(rows: np.ndarray) -> bool:
    """Whether no sum of squares or products of these rows is rounded in float64.

    That holds for pixels, counts and half-precision embeddings. If each cell is a multiple of g
    and no row is longer than r, every partial sum is a multiple of g² of at most 4r².
    """
    step = max(1, _CELLS_PER_BLOCK // rows.shape[1])
    # Other data nearly always fails on its first row.
    for part in (rows[:1], rows):
        blocks = [part[i : i + step] for i in range(0, len(part), step)]
        longest = np.max(
            [np.einsum("ij,ij->i", b, b, dtype=float, casting="unsafe").max() for b in blocks]
        )
        if longest == 0 and not part.any():
            continue
        if not 1e-200 < longest < 1e200:
            return False
        per_unit = np.float64(2.0 ** math.floor(math.log2(2.0**50.9 / longest) / 2))
        if any(((scaled := b * per_unit) != np.rint(scaled)).any() for b in blocks):
            return False
    return True
