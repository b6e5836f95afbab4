"""Find kernels, and cut long work into launches of a bounded length."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...kernels.cuda.source import OPTIONS, source
from ...kernels.formulas.kinds import Fold
from ...kernels.formulas.methods import Method
from .driver import Buffer, Device

THREADS, WARP = 256, 32
#: The dtype of a matrix with entries of 32 bits; see stored.cuh.
NARROW = np.dtype(np.uint32)
# Far below a display's watchdog, and short enough for progress and Ctrl-C.
_SLICE_SECONDS = 0.05
_GROWTH = 4


def kernel(
    device: Device,
    file: str,
    name: str,
    formula: Fold | Method | None = None,
    *,
    cooperative: bool = False,
    narrow: bool = False,
) -> Any:
    return device.kernel(source(file, formula, narrow), name, OPTIONS, cooperative)


def is_narrow(matrix: Buffer) -> bool:
    return matrix.dtype == NARROW


def covering(count: int, step: int = THREADS) -> int:
    """How many runs of `step` it takes to cover `count`."""
    return -(-count // step)


def slices(first: int, largest: int) -> Iterator[int]:
    """Endless amounts of work, each sized by how long the caller took over the one before."""
    amount = first
    while True:
        amount = max(1, min(amount, largest))
        start = time.perf_counter()
        yield amount
        elapsed = max(time.perf_counter() - start, _SLICE_SECONDS / _GROWTH)
        amount = int(amount * _SLICE_SECONDS / elapsed)
