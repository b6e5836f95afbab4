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
from .vector import LANES, load, select, store

_ROWS = 4


def scratch(depth: int) -> np.ndarray:
    """Room for a tile of results, followed by a panel of B's columns."""
    return aligned((_ROWS + depth, LANES))


@inline
def _lower(best: Any, candidate: Any) -> Any:
    return select(candidate < best, candidate, best)


@kernel
def product(room: np.ndarray, A: np.ndarray, B: np.ndarray, out: np.ndarray) -> None:
    """A panel of B's columns is copied side by side, and serves four rows of A at a time."""
    last = len(A) - 1
    for j in range(0, B.shape[1], LANES):
        width = min(LANES, B.shape[1] - j)
        for k in range(len(B)):
            store(room, (_ROWS + k) * LANES, math.inf)
            for lane in range(width):
                room[_ROWS + k, lane] = B[k, j + lane]
        for i in range(0, len(A), _ROWS):
            p, q, r, s = A[i], A[min(i + 1, last)], A[min(i + 2, last)], A[min(i + 3, last)]
            b = load(room, _ROWS * LANES)
            w, x, y, z = b + p[0], b + q[0], b + r[0], b + s[0]
            for k in range(1, len(B)):
                b = load(room, (_ROWS + k) * LANES)
                w, x = _lower(w, b + p[k]), _lower(x, b + q[k])
                y, z = _lower(y, b + r[k]), _lower(z, b + s[k])
            store(room, 0, w)
            store(room, LANES, x)
            store(room, 2 * LANES, y)
            store(room, 3 * LANES, z)
            for row in range(min(_ROWS, len(A) - i)):
                for lane in range(width):
                    out[i + row, j + lane] = room[row, lane]


# One version, for any strides: numba would compile another for each mix of layouts.
_product: Any = product
_product.compile((types.float64[:, ::1], *[types.float64[:, :]] * 3))
_product.disable_compile()


@overload(leaf_order.multiply, strict=False)
def _multiply(tool: Any, A: Any, B: Any, out: Any) -> Any:
    return lambda tool, A, B, out: product(tool, A, B, out)


helper(leaf_order.ends)
register_jitable(leaf_order.costs)  # a `helper` cannot return a view
join, retrace = allocating_kernel(leaf_order.join), kernel(leaf_order.retrace)
