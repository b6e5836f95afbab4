"""Recompute, bit for bit, the distance that SciPy's matrix holds between two clusters.

That value came from the update at the younger cluster's birth, whose inputs came about the same
way, and so on down to distances between points. To keep the work in vectors and in cache, two
lists of clusters are handled at once. Their merges are undone, youngest first, until both lists
hold only points, or one is full and is cut in half. The block of distances is then computed and
the merges are done again on it. Frames stand in for recursion, so the work can pause.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..jit import helper, inline, kernel
from ..layout import CHUNK
from ..machine import lowest_bit, pointer, shifted, stack_cells
from ..source import BAND, fill
from ..tiles import PANEL
from ..vector import LANES, METHOD_CODES, bits, load, store, update

#: The longest list. A block's rows are a little longer, so that a column spreads over the cache.
SIDE = 128
_STRIDE, _HALF, _BOTH = SIDE + 8, SIDE // 2, 2 * SIDE
_WARD = METHOD_CODES["ward"]
_BANDS_FROM = 12  # columns; with fewer, single rows are as quick as tiles

#: Nodes 0 to n - 1 are the points, and the rest are the merges in the order in which they ran.
NODE = np.dtype([("left", "i4"), ("right", "i4"), ("height", "f8"), ("size", "f8")], align=True)

# A frame is a row of int32. Side 0 lists a block's rows, and side 1 its columns.
COUNTS, _PHASE, _CUT, _UNDONE, LISTS = 0, 2, 3, 4, 16
_PLACES, _NODES, FRAME = LISTS + 2 * SIDE, LISTS + 4 * SIDE, LISTS + 6 * SIDE
_NEW, _FIRST_HALF, _SECOND_HALF = range(3)


class Solver(NamedTuple):
    """One thread's working space."""

    nodes: np.ndarray
    points: np.ndarray  # the input rows, their columns in the order of summation
    source: np.ndarray  # a record of 2 * SIDE points, which each block overwrites
    frames: np.ndarray
    blocks: np.ndarray
    stack: np.ndarray  # the order in which `blocks` are stacked
    depths: np.ndarray  # of frames, of blocks


def make_block() -> np.ndarray:
    return np.zeros((SIDE, _STRIDE))


def make_solver(nodes: np.ndarray, points: np.ndarray, source: np.ndarray) -> Solver:
    # A cut leaves out at least half a list of points. The heavier half goes first, so a block
    # only waits while the number of points halves.
    frames, blocks = len(points) // _HALF + 2, 2 * len(points).bit_length() + 2
    return Solver(
        nodes,
        points,
        source,
        np.empty((frames, FRAME), np.int32),
        np.zeros((blocks, SIDE, _STRIDE)),
        np.arange(blocks),
        np.zeros(2, np.int64),
    )


def begin(frame: np.ndarray, rows: Any, columns: Any) -> None:
    frame[COUNTS], frame[COUNTS + 1], frame[_PHASE] = len(rows), len(columns), _NEW
    frame[LISTS : LISTS + len(rows)] = rows
    frame[LISTS + SIDE : LISTS + SIDE + len(columns)] = columns


def listed(frame: np.ndarray, side: int) -> np.ndarray:
    return frame[LISTS + side * SIDE :][: frame[COUNTS + side]]


@inline
def between(solver: Solver, p: int, q: int) -> float:
    """The distance between two nodes, whose heights are known, in one go."""
    frame = shifted(solver.frames, 0)
    frame[COUNTS], frame[COUNTS + 1], frame[_PHASE] = 1, 1, _NEW
    frame[LISTS], frame[LISTS + SIDE], solver.depths[0], solver.depths[1] = p, q, 1, 0
    _advance(solver, 2**62)
    return _block(solver, 0)[0]


@kernel
def advance(solver: Solver, pairs: int) -> None:
    """Go on for about `pairs` pairs. With no frame left, the result is at the stack's bottom."""
    _advance(solver, pairs)


@kernel
def undo_merges(nodes: np.ndarray, frame: np.ndarray) -> None:
    _undo(nodes, shifted(frame, 0))


@kernel
def redo_merges(nodes: np.ndarray, frame: np.ndarray, block: np.ndarray) -> None:
    _redo(nodes, shifted(frame, 0), shifted(block, 0))


@kernel
def from_children(nodes: np.ndarray, p: int, q: int, to_left: float, to_right: float) -> float:
    """The distance from p to the older q, given those from p's children."""
    node = nodes[p]
    nx, ny = nodes[node.left].size, nodes[node.right].size
    return update(_WARD, to_left, to_right, node.height, nx, ny, nodes[q].size)


@helper
def _advance(solver: Solver, pairs: int) -> None:
    depths = solver.depths
    while depths[0] and pairs > 0:
        frame = shifted(solver.frames, (depths[0] - 1) * FRAME)
        if frame[_PHASE] == _SECOND_HALF:
            _join(solver, frame)
        elif frame[_PHASE] == _FIRST_HALF or not _undo(solver.nodes, frame):
            _descend(solver.nodes, frame)
            depths[0] += 1
            continue
        else:
            depths[1] += 1
            _distances(solver, frame, _block(solver, depths[1] - 1))
        pairs -= frame[COUNTS] * (frame[COUNTS + 1] + LANES)
        _redo(solver.nodes, frame, _block(solver, depths[1] - 1))
        depths[0] -= 1


@inline
def _block(solver: Solver, place: int) -> Any:
    return shifted(solver.blocks, solver.stack[place] * SIDE * _STRIDE)


@helper
def _undo(nodes: np.ndarray, frame: Any) -> bool:
    """True if only points are left; otherwise `_CUT` names the side that is full."""
    first_merge, frame[_UNDONE] = (len(nodes) + 1) // 2, 0
    youngest_row, youngest_column = _youngest(frame, 0), _youngest(frame, 1)
    while max(youngest_row, youngest_column) >= first_merge:
        side, node = np.intp(youngest_column > youngest_row), max(youngest_row, youngest_column)
        items, count = shifted(frame, LISTS + side * SIDE), frame[COUNTS + side]
        if count == SIDE:
            frame[_CUT] = side
            return False
        place = 0
        while not bits(load(items, place) == node):
            place += LANES
        place += lowest_bit(bits(load(items, place) == node))
        items[place], items[count] = nodes[node].left, nodes[node].right
        frame[_PLACES + frame[_UNDONE]], frame[_NODES + frame[_UNDONE]] = side * SIDE + place, node
        frame[_UNDONE] += 1
        frame[COUNTS + side] += 1
        if side:
            youngest_column = _youngest(frame, 1)
        else:
            youngest_row = _youngest(frame, 0)
    return True


@inline
def _youngest(frame: Any, side: int) -> Any:
    items, youngest = shifted(frame, LISTS + side * SIDE), np.int32(0)
    for place in range(frame[COUNTS + side]):
        youngest = max(youngest, items[place])
    return youngest


@inline
def _descend(nodes: np.ndarray, frame: Any) -> None:
    """Start the next frame on one half of the full side."""
    child, cut = shifted(frame, FRAME), LISTS + frame[_CUT] * SIDE
    upper = _upper_is_heavier(nodes, frame) == (frame[_PHASE] == _NEW)
    for cell in range(_PLACES):
        child[cell] = frame[cell]
    for place in range(_HALF):
        child[cut + place] = frame[cut + place + _HALF * upper]
    child[COUNTS + frame[_CUT]], child[_PHASE] = _HALF, _NEW
    frame[_PHASE] += 1


@helper
def _upper_is_heavier(nodes: np.ndarray, frame: Any) -> bool:
    items, excess = shifted(frame, LISTS + frame[_CUT] * SIDE), 0.0
    for place in range(_HALF):
        excess += nodes[items[_HALF + place]].size - nodes[items[place]].size
    return excess > 0


@inline
def _join(solver: Solver, frame: Any) -> None:
    """Make one block of the two halves at the top of the stack."""
    solver.depths[1] -= 1
    top, stack = solver.depths[1], solver.stack
    if _upper_is_heavier(solver.nodes, frame):
        stack[top - 1], stack[top] = stack[top], stack[top - 1]
    rows, columns = (frame[COUNTS], _HALF) if frame[_CUT] else (_HALF, frame[COUNTS + 1])
    upper = _block(solver, top)
    target = shifted(_block(solver, top - 1), _HALF if frame[_CUT] else _HALF * _STRIDE)
    for row in range(0, rows * _STRIDE, _STRIDE):
        for j in range(row, row + columns, LANES):
            store(target, j, load(upper, j))


@inline
def _distances(solver: Solver, frame: Any, block: Any) -> None:
    source, d = solver.source[0], solver.points.shape[1]
    panels = pointer(source.data, np.float64)
    for side in range(2):
        for place in range(side * SIDE, side * SIDE + frame[COUNTS + side]):
            point = shifted(solver.points, frame[LISTS + place] * d)
            lane = shifted(panels, (place & -PANEL) * d + place % PANEL)
            for k in range(d):
                lane[k * PANEL] = point[k]
    rows, columns = frame[COUNTS], frame[COUNTS + 1]
    if d >= _BANDS_FROM and rows >= BAND and columns > LANES:
        fill(source, 0, -(-rows & -BAND), SIDE, SIDE - (-columns & -CHUNK), block, _STRIDE)
        return
    for row in range(rows):
        fill(source, row, 1, SIDE, SIDE - (-columns & -LANES), shifted(block, row * _STRIDE), 0)


@helper
def _redo(nodes: np.ndarray, frame: Any, block: Any) -> None:
    sizes, pair = stack_cells(_BOTH, np.float64), stack_cells(_BOTH, np.float64)
    for side in range(2 * (frame[_UNDONE] > 0)):
        first, count = side * SIDE, frame[COUNTS + side]
        # Spare lanes get harmless values: garbage could be subnormal, which is slow.
        store(sizes, first + (count - 1 & -LANES), 1.0)
        for place in range(first, first + count):
            sizes[place] = nodes[frame[LISTS + place]].size
    for step in range(frame[_UNDONE] - 1, -1, -1):
        side, x = divmod(frame[_PLACES + step], SIDE)
        frame[COUNTS + side] -= 1
        y, count = frame[COUNTS + side], frame[COUNTS + 1 - side]
        nx, ny = sizes[side * SIDE + x], sizes[side * SIDE + y]
        a, b = shifted(block, x * _STRIDE), shifted(block, y * _STRIDE)
        if side:
            a, b = pair, shifted(pair, SIDE)
            for row in range(-(-count & -LANES)):
                a[row], b[row] = block[row * _STRIDE + x], block[row * _STRIDE + y]
        height, others = nodes[frame[_NODES + step]].height, shifted(sizes, (1 - side) * SIDE)
        for j in range(0, count, LANES):
            store(a, j, update(_WARD, load(a, j), load(b, j), height, nx, ny, load(others, j)))
        for row in range(count * side):
            block[row * _STRIDE + x] = a[row]
        sizes[side * SIDE + x] = nx + ny
