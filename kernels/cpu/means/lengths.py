"""SciPy's own distance between the two ends of each edge."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ...formulas.kinds import Fold
from ..jit import callback, inline, kernel
from ..machine import address_of, call, pointer, shifted
from ..vector import traced


def measure(fold: Fold, rows: np.ndarray, edges: np.ndarray, out: np.ndarray) -> None:
    """The fold has one sum and no weights. All arrays are contiguous, and `edges` is int32."""
    addresses = address_of(rows), address_of(edges), address_of(out)
    _call(_lengths(fold).address, (*addresses, rows.shape[1], len(edges)))


@kernel
def _call(function: int, arguments: tuple[int, ...]) -> None:
    call(function, arguments)


@functools.cache
def _lengths(fold: Fold) -> Any:
    step = traced(lambda total, x, y, w: fold.advance((total,), x, y, w)[0], 1.0)
    finish = traced(lambda total, *norms_and_d: fold.finish((total,), *norms_and_d))
    norm, paired, normed = traced(fold.norm or abs), fold.paired, fold.norm is not None

    @inline
    def add_up(u: Any, v: Any, d: int) -> float:
        last = d // 2 * 2 if paired else 0
        even = odd = 0.0
        for k in range(0, last, 2):
            even, odd = step(even, u[k], v[k]), step(odd, u[k + 1], v[k + 1])
        total = even + odd
        for k in range(last, d):
            total = step(total, u[k], v[k])
        return total

    def lengths(rows: int, edges: int, out: int, d: int, count: int) -> None:
        cells, ends = pointer(rows, np.float64), pointer(edges, np.int32)
        for e in range(count):
            u, v = shifted(cells, ends[2 * e] * d), shifted(cells, ends[2 * e + 1] * d)
            norms = (norm(add_up(u, u, d)), norm(add_up(v, v, d))) if normed else (0.0, 0.0)
            pointer(out, np.float64)[e] = finish(add_up(u, v, d), norms[0], norms[1], d)

    return callback(lengths, "void(intp, intp, intp, intp, intp)", fold.key)
