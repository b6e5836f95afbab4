"""The min-plus matrix product, and `leaf_order` compiled on top of it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload, register_jitable

from . import leaf_order
from .jit import allocating_kernel, helper, inline, kernel
from .machine import aligned
from .vector import LANES, load, select, smallest, store

_ROWS = 2  # their sums and one row of the panel fill the registers of AVX2
_THIN = 3  # rows, columns or terms


def scratch(depth: int) -> np.ndarray:
    """Room for a tile of results, followed by a panel of B's columns."""
    return aligned((_ROWS + depth, LANES))


@inline
def _lower(best: Any, candidate: Any) -> Any:
    return select(candidate < best, candidate, best)


@kernel
def product(room: np.ndarray, A: np.ndarray, B: np.ndarray, out: np.ndarray) -> None:
    """Each row of `out` is contiguous. A lopsided tree's products are too thin for panels."""
    rows, depth, columns = len(A), len(B), B.shape[1]
    along_depth = A.strides[1] == B.strides[0] == A.itemsize
    if depth >= LANES and along_depth and min(rows, columns) < 2 * _THIN:
        _by_dots(A, B, out)
    elif columns >= LANES and B.strides[1] == B.itemsize and min(rows, depth) < _THIN:
        _by_rows(A, B, out)
    elif depth <= _THIN and min(rows, columns) < _THIN:
        _by_cells(A, B, out)
    else:
        _by_panels(room, A, B, out)


@helper
def _by_dots(A: np.ndarray, B: np.ndarray, out: np.ndarray) -> None:
    last = len(B) - LANES  # the last vector may overlap its neighbour, which a minimum forgives
    for i in range(len(A)):
        for j in range(B.shape[1]):
            a, b = A[i], B[:, j]
            least = load(a, last) + load(b, last)
            for k in range(0, last, LANES):
                least = _lower(least, load(a, k) + load(b, k))
            out[i, j] = smallest(least)


@helper
def _by_rows(A: np.ndarray, B: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(A)):
        for start in range(0, B.shape[1], LANES):
            j = min(start, B.shape[1] - LANES)
            least = load(B[0], j) + A[i, 0]
            for k in range(1, len(B)):
                least = _lower(least, load(B[k], j) + A[i, k])
            store(out[i], j, least)


@helper
def _by_cells(A: np.ndarray, B: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(A)):
        for j in range(B.shape[1]):
            least = A[i, 0] + B[0, j]
            for k in range(1, len(B)):
                least = min(least, A[i, k] + B[k, j])
            out[i, j] = least


@helper
def _by_panels(room: np.ndarray, A: np.ndarray, B: np.ndarray, out: np.ndarray) -> None:
    """A panel of B's columns is copied side by side, and serves two rows of A at a time."""
    last = len(A) - 1
    for j in range(0, B.shape[1], LANES):
        width = min(LANES, B.shape[1] - j)
        for k in range(len(B)):
            store(room, (_ROWS + k) * LANES, math.inf)
            for lane in range(width):
                room[_ROWS + k, lane] = B[k, j + lane]
        for i in range(0, len(A), _ROWS):
            p, q = A[i], A[min(i + 1, last)]
            b = load(room, _ROWS * LANES)
            x, y = b + p[0], b + q[0]
            for k in range(1, len(B)):
                b = load(room, (_ROWS + k) * LANES)
                x, y = _lower(x, b + p[k]), _lower(y, b + q[k])
            store(room, 0, x)
            store(room, LANES, y)
            for row in range(min(_ROWS, len(A) - i)):
                if width == LANES:
                    store(out[i + row], j, load(room, row * LANES))
                else:
                    for lane in range(width):
                        out[i + row, j + lane] = room[row, lane]


# One version, for any strides: numba would compile another for each mix of layouts.
_product: Any = product
_product.compile((types.float64[:, ::1], *[types.float64[:, :]] * 3))
_product.disable_compile()


@overload(leaf_order.multiply, strict=False)
def _multiply(tool: Any, A: Any, B: Any, out: Any) -> Any:
    return lambda tool, A, B, out: product(tool, A, B, out)


@overload(leaf_order.crossing, strict=False, jit_options={"_nrt": False})
def _crossing(cells: Any, u: Any, w: Any, leaving: Any, entering: Any) -> Any:
    def search(cells: Any, u: Any, w: Any, leaving: Any, entering: Any) -> Any:
        least, leave, enter = math.inf, leaving[0], entering[0]
        for k in range(*entering):
            onwards = cells[min(k, w), max(k, w)]
            for m in range(*leaving):
                total = cells[min(u, m), max(u, m)] + cells[k, m] + onwards
                if total < least:
                    least, leave, enter = total, m, k
        return leave, enter

    return search


helper(leaf_order.ends)
register_jitable(leaf_order.costs)  # a `helper` cannot return a view
join, retrace = allocating_kernel(leaf_order.join), kernel(leaf_order.retrace)
