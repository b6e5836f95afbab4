"""Single passes over the input rows: their range, and which of them repeat."""

from __future__ import annotations

import numpy as np

from ..jit import inline, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@kernel
def survey(rows: np.ndarray, box: np.ndarray, hashes: np.ndarray) -> None:
    """Widen `box` (lows, highs) to hold the rows, and hash each one's bits."""
    words = rows.view(np.uint64)
    for i in range(len(rows)):
        for k in range(rows.shape[1]):
            x = rows[i, k] = rows[i, k] + 0.0  # the sum turns -0.0 into 0.0
            box[0, k], box[1, k] = min(box[0, k], x), max(box[1, k], x)
        code = np.uint64(0)
        for k in range(rows.shape[1]):
            word = (words[i, k] + np.uint64(k)) * _GOLDEN
            code += (word ^ (word >> np.uint64(32))) * _GOLDEN * np.uint64(2 * k + 1)
        hashes[i] = ((code ^ (code >> np.uint64(32))) * _GOLDEN) >> np.uint64(32)


@kernel
def find_originals(
    rows: np.ndarray, hashes: np.ndarray, table: np.ndarray, originals: np.ndarray, lo: int, hi: int
) -> None:
    """For rows lo to hi, find the first equal row. `table` starts as -1, a power of two long."""
    for i in range(lo, hi):
        place = np.intp(hashes[i]) & (len(table) - 1)
        while table[place] >= 0:
            if hashes[i] == hashes[table[place]] and _equal(rows, i, table[place]):
                break
            place = (place + 1) & (len(table) - 1)
        if table[place] < 0:
            table[place] = i
        originals[i] = table[place]


@inline
def _equal(rows: np.ndarray, i: int, j: int) -> bool:
    differences = 0
    for k in range(rows.shape[1]):
        differences += rows[i, k] != rows[j, k]
    return differences == 0
