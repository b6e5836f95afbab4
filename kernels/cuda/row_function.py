"""Compile a function of two rows into a distance kernel, with numba.cuda.

The kernel is linked here and launched by CuPy like every other, on the same device and stream.
Linking is also the one public place where fused multiply-adds can be switched off.
"""

from __future__ import annotations

import functools
import gc
import math
import pickle
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..formulas.kinds import RowFunction

# The device's pow, exp, log and trigonometry are built from these. An add or a multiply with no
# rounding mode is one that the assembler is free to fuse.
INEXACT = re.compile(
    r"\b(?:fma|mad)\.\S*f\d\d|\.approx\b|\.full\b|\.ftz\b|\b(?:add|sub|mul)\.f\d\d"
)


class Binary(NamedTuple):
    """A kernel of (rows, vector, vector's size, n, d, first row, band).

    Thread k of block row r stores the distance from row `first + r` to the k-th row after it.
    If it is `listed`, it takes int32 queries in place of the first row, and stores the distance
    from query r to row k.
    """

    name: str
    ptx: str
    cubin: bytes
    listed: bool

    @property
    def exact(self) -> bool:
        """Whether it holds only operations that IEEE 754 makes the same on the host."""
        return not INEXACT.search(self.ptx)


def compile_band(
    formula: RowFunction, capability: tuple[int, int], listed: bool = False
) -> Binary | None:
    """None if numba.cuda is not installed or cannot compile the function."""
    # Arguments are compiled in as constants, and an array among them cannot be hashed.
    return _compile(
        formula.function, formula.builtin, pickle.dumps(formula.arguments), listed, capability
    )


@functools.lru_cache(maxsize=32)
def _compile(
    function: Callable[..., Any],
    builtin: bool,
    arguments: bytes,
    listed: bool,
    capability: tuple[int, int],
) -> Binary | None:
    # An unsupported function fails with errors of many unrelated types, from numba's typing to
    # the linker. Whichever it is, the host can still compute the distances.
    try:
        with _numpy_with_row_stack(), warnings.catch_warnings(action="ignore"):
            code = _intermediate_code(
                function, builtin, pickle.loads(arguments), listed, capability
            )
        return _link(code, listed, capability)
    except Exception:
        pass
    # numba interns types while they live, and the failed attempt's would be taken for the host's:
    # `np.sort` then fails to compile there too.
    gc.collect()
    return None


@contextmanager
def _numpy_with_row_stack() -> Iterator[None]:
    """numba-cuda 0.30 registers `np.row_stack` when it first compiles; NumPy 2.5 removed it."""
    if hasattr(np, "row_stack"):
        yield
        return
    vars(np)["row_stack"] = lambda arrays: np.vstack(arrays)
    try:
        yield
    finally:
        vars(np).pop("row_stack", None)


def _intermediate_code(
    function: Callable[..., Any],
    builtin: bool,
    arguments: tuple[Any, ...],
    listed: bool,
    capability: tuple[int, int],
) -> bytes:
    from numba import cuda, types
    from numba.cuda.np.numpy_support import carray

    measure = cuda.jit(getattr(function, "py_func", function), device=True)
    if builtin:
        call = measure
    else:
        call = cuda.jit(lambda u, v, vector: measure(u, v, *arguments), device=True)

    def band(cells: Any, vector: Any, size: int, n: int, d: int, first: int, out: Any) -> None:
        i = first + np.int64(cuda.blockIdx.y)
        j = i + 1 + np.int64(cuda.blockIdx.x) * cuda.blockDim.x + cuda.threadIdx.x
        if j < n:
            rows = carray(cells, (n, d))
            slot = (i - first) * (2 * n - i - first - 1) // 2 + j - i - 1
            out[slot] = math.nan  # what remains if the function raises
            out[slot] = call(rows[i], rows[j], carray(vector, (size,)))

    def whole_rows(cells: Any, vector: Any, size: int, n: int, d: int, ids: Any, out: Any) -> None:
        i = np.int64(ids[cuda.blockIdx.y])
        j = np.int64(cuda.blockIdx.x) * cuda.blockDim.x + cuda.threadIdx.x
        if j < n and j != i:
            rows, slot = carray(cells, (n, d)), np.int64(cuda.blockIdx.y) * n + j
            out[slot] = math.nan
            out[slot] = call(rows[min(i, j)], rows[max(i, j)], carray(vector, (size,)))

    floats, integer = types.CPointer(types.float64), types.int64
    entry, which = (whole_rows, types.CPointer(types.int32)) if listed else (band, integer)
    signature = (floats, floats, integer, integer, integer, which, floats)
    options = {"device": False, "abi": "numba", "cc": capability, "output": "ltoir"}
    return cuda.compile(entry, signature, **options)[0]


def _link(code: bytes, listed: bool, capability: tuple[int, int]) -> Binary:
    from cuda.core import Linker, LinkerOptions, ObjectCode

    def link(target: str) -> bytes:
        options = LinkerOptions(
            arch="sm_{}{}".format(*capability),
            link_time_optimization=True,
            fma=False,
            ptx=target == "ptx" or None,
        )
        return bytes(Linker(ObjectCode.from_ltoir(code), options=options).link(target).code)

    ptx = link("ptx").decode().rstrip("\0")
    (name,) = re.findall(r"\.entry\s+(\w+)", ptx)
    return Binary(name, ptx, link("cubin"), listed)
