"""The matrix product in which sums take the place of products, and minima that of sums."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .jit import inline, kernel
from .machine import aligned
from .vector import LANES, load, select, store

_ROWS = 4


def min_plus(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """`min(A[i, k] + B[k, j] for k)`, for float64 matrices of any strides."""
    rows, columns = len(A), B.shape[1]
    out = np.empty((-(-rows // _ROWS) * _ROWS, -(-columns // LANES) * LANES))
    _product(np.ascontiguousarray(A), B, aligned((len(B), LANES)), out)
    return out[:rows, :columns]


@inline
def _lower(best: Any, candidate: Any) -> Any:
    return select(candidate < best, candidate, best)


@kernel
def _product(A: np.ndarray, B: np.ndarray, panel: np.ndarray, out: np.ndarray) -> None:
    """A panel of B's columns is copied side by side, and serves four rows of A at a time."""
    last, stride = len(A) - 1, out.shape[1]
    for j in range(0, stride, LANES):
        for k in range(len(B)):
            for lane in range(LANES):
                panel[k, lane] = B[k, j + lane] if j + lane < B.shape[1] else math.inf
        for i in range(0, len(out), _ROWS):
            p, q, r, s = A[i], A[min(i + 1, last)], A[min(i + 2, last)], A[min(i + 3, last)]
            b = load(panel, 0)
            w, x, y, z = b + p[0], b + q[0], b + r[0], b + s[0]
            for k in range(1, len(B)):
                b = load(panel, k * LANES)
                w, x = _lower(w, b + p[k]), _lower(x, b + q[k])
                y, z = _lower(y, b + r[k]), _lower(z, b + s[k])
            store(out, i * stride + j, w)
            store(out, (i + 1) * stride + j, x)
            store(out, (i + 2) * stride + j, y)
            store(out, (i + 3) * stride + j, z)
