"""Between NumPy and Arrow, by their buffers.

pyarrow's own conversions import pandas where it is installed, which is a fifth of a small run.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa


def strings(cells: list[str]) -> pa.Array:
    whole = "".join(cells)
    sized = cells if whole.isascii() else map(str.encode, cells)
    offsets = np.append(0, np.fromiter(map(len, sized), np.int64, len(cells)).cumsum())
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(whole.encode())]
    return pa.Array.from_buffers(pa.large_string(), len(cells), buffers)


def taken(cells: pa.Array, indices: np.ndarray) -> pa.Array:
    buffer = pa.py_buffer(indices.astype(np.int64))
    return cells.take(pa.Array.from_buffers(pa.int64(), len(indices), [None, buffer]))


def flags(mask: pa.Array) -> np.ndarray:
    """A null counts as false."""
    mask = mask.fill_null(False) if mask.null_count else mask
    return np.from_dlpack(mask.cast(pa.uint8())) != 0


def floats(text: pa.Array) -> np.ndarray:
    return np.from_dlpack(text.cast(pa.float64()))
