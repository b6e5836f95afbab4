"""Bring a caller's array into the layouts that the kernels read, a block of rows at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._arrays import on_device
from ..._progress import Report
from .driver import Buffer, Device
from .launches import THREADS, covering, is_narrow, kernel

#: Cells converted at a time, unless one row has more.
BLOCK_CELLS = 1 << 22


def copy_rows(device: Device, array: Any, out: Buffer, report: Report) -> None:
    """In C order, as float64 or as the entries of a narrow matrix."""
    width = math.prod(array.shape[1:])
    for first, block in _blocks(device, array, report):
        _convert(device, "copy_rows", block, out.part(first * width))


def copy_floats(device: Device, floats: Buffer, out: Buffer) -> None:
    """From the device's own float64, to the start of a matrix of either width."""
    block = floats, np.int64(8), np.int64(0), ord("f"), 8, floats.size, 1
    _convert(device, "copy_rows", block, out)


def copy_upper(device: Device, square: Any, matrix: Buffer, report: Report) -> None:
    """The upper triangle, condensed."""
    for first, block in _blocks(device, square, report):
        _convert(device, "copy_upper", block, matrix, first)


def transposed(device: Device, rows: Any, packed: bool, report: Report) -> Buffer:
    """One run of n cells for each coordinate, or for each 64 of them if they are packed."""
    n, d = rows.shape
    out = device.empty(n * covering(d, 64), np.uint64) if packed else device.empty(n * d, float)
    name = "pack_transposed" if packed else "copy_transposed"
    for first, block in _blocks(device, rows, report):
        _convert(device, name, block, out.part(first), n)
    return out


def _convert(device: Device, name: str, block: tuple[Any, ...], out: Buffer, *rest: Any) -> None:
    *_, rows, columns = block
    grid = min(covering(rows * columns), 32 * device.processors)
    step = kernel(device, "ingest.cu", name, narrow=is_narrow(out))
    device.launch(step, (grid,), THREADS, *block, out, *rest)


def _blocks(device: Device, array: Any, report: Report) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """Each block's first row, and the arguments that describe the block on the device."""
    width = math.prod(array.shape[1:])
    step = min(len(array), max(1, BLOCK_CELLS // width))
    dtype, staging = array.dtype, None
    if not on_device(array):
        # Narrow cells cross the bus as they are; the device has no long double.
        dtype = dtype.newbyteorder("=") if dtype.itemsize <= 8 else np.dtype(float)
        staging = device.empty(step * width, dtype)
    for first in range(0, len(array), step):
        block = cells = array[first : first + step]
        if staging is not None:
            with np.errstate(over="ignore"):
                block = np.ascontiguousarray(block, dtype)
            cells = device.upload(block, staging)
        strides = map(np.int64, (*block.strides, 0)[:2])
        yield first, (cells, *strides, ord(dtype.kind), dtype.itemsize, len(block), width)
        report((first + len(block)) / len(array))
