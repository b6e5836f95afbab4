"""Fill a block with the distances between points, and copy one block into another."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..jit import helper, inline
from ..layout import CHUNK
from ..machine import pointer, shifted, stack_cells
from ..source import BAND, RECORD_TYPE, fill
from ..tiles import PANEL
from ..vector import LANES, load, store
from .shapes import COLUMNS, SIZES, STRIDE
from .solver import items_of, segment_at

#: The source holds a block's row points from 0, and its column points from `COLUMNS`.
SOURCE_POINTS = 2 * COLUMNS
_BANDS_FROM = 12  # with fewer coordinates, single rows are as quick as tiles


@inline
def fill_block(s: Any, row_segment: int, column_segment: int, block: Any) -> None:
    rows = segment_at(s, row_segment).bottom
    columns = segment_at(s, column_segment).bottom
    if s.rows_loaded != row_segment:
        _load_points(s, items_of(s, row_segment), rows, 0)
    if s.columns_loaded != column_segment:
        _load_points(s, items_of(s, column_segment), columns, COLUMNS)
    s.rows_loaded, s.columns_loaded = row_segment, column_segment
    for j in range(0, COLUMNS, LANES):
        store(block, SIZES + j, 1.0)
        store(block, SIZES + STRIDE + j, 1.0)
    source, end = pointer(s.source, RECORD_TYPE), COLUMNS - (-columns & -LANES)
    if s.d == 1 and s.tame:
        _fill_gaps(pointer(source.data, np.float64), rows, columns, block)
        return
    banded = end & -CHUNK if s.d >= _BANDS_FROM else COLUMNS
    if banded > COLUMNS:
        fill(source, 0, -(-rows & -BAND), COLUMNS, banded, block, STRIDE)
    for row in range(rows * (banded < end)):
        fill(source, row, 1, banded, end, shifted(block, row * STRIDE + banded - COLUMNS), 0)


@inline
def point_distance(s: Any, p: int, q: int) -> float:
    """Only between blocks, as it overwrites their points."""
    pair, out = stack_cells(2, np.int32), stack_cells(LANES, np.float64)
    pair[0], pair[1] = q, p
    _load_points(s, pair, 2, 0)
    fill(pointer(s.source, RECORD_TYPE), 1, 1, 0, LANES, out, 0)
    return out[0]


@helper
def _load_points(s: Any, items: Any, count: int, first: int) -> None:
    d, panels = s.d, pointer(pointer(s.source, RECORD_TYPE).data, np.float64)
    for place in range(count):
        point = shifted(pointer(s.points, np.float64), items[place] * d)
        lane = shifted(panels, (first + place & -PANEL) * d + (place & PANEL - 1))
        for k in range(d):
            lane[k * PANEL] = point[k]


@inline
def _fill_gaps(points: Any, rows: int, columns: int, block: Any) -> None:
    """As `fill` does on a line, but tame points need none of its checks, which cost a fifth."""
    for row in range(rows):
        x = points[row]
        for j in range(0, columns, LANES):
            store(block, row * STRIDE + j, abs(load(points, COLUMNS + j) - x))


@helper
def paste(target: Any, row: int, column: int, block: Any, rows: int, columns: int) -> None:
    """Copy a block and its sizes to the given corner of another, and touch no other cell."""
    for i in range(rows):
        _copy(shifted(target, (row + i) * STRIDE + column), shifted(block, i * STRIDE), columns)
    _copy(shifted(target, SIZES + row), shifted(block, SIZES), rows)
    _copy(shifted(target, SIZES + STRIDE + column), shifted(block, SIZES + STRIDE), columns)


@inline
def _copy(target: Any, line: Any, count: int) -> None:
    if count < LANES:
        for j in range(count):
            target[j] = line[j]
        return
    for j in range(0, count, LANES):
        store(target, min(j, count - LANES), load(line, min(j, count - LANES)))
