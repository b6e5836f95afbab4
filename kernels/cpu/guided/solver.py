"""One thread's working space for recomputing SciPy's distances.

It is a record of addresses, so that engines call the solver's code and hold no copy of it.
"""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..jit import inline
from ..machine import load_acquire, pointer, shifted, store_release
from .shapes import BLOCK_CELLS, COLUMNS, ROWS, most_blocks

#: A distance that is yet to be computed.
PENDING = -1.0


def _record(kind: Any, names: str, reals: str = "") -> np.dtype:
    fields = [(name, kind) for name in names.split()] + [(name, "f8") for name in reals.split()]
    return np.dtype(fields, align=True)


#: Nodes 0 to n - 1 are the points, then come the merges in the order in which they ran, and a
#: spare. A node's height is only known once all below it are. `twin` is the first row that equals
#: all of its rows, if any. A spine leaves `owner` and `column`; see `tasks`.
NODE = _record("i4", "left right twin depth owner column", "height size")
#: A merge within a list of nodes: the last item joins the one at `place`.
STEP = _record("i4", "node place", "height")
SEGMENT = _record("i8", "top bottom first end edge lower", "points")
#: A frame's place on one side: `count` items are listed once the steps before `now` are undone.
CURSOR = _record("i8", "segment entry now count")
FRAME = _record("i8", "phase cut")
TASK = _record("i8", "taken arrived node length pieces row_parts shared")
CALL = _record("i8", "p q stage", "to_left")
MEMO = _record("i8", "pair", "value")
SOLVER = _record(
    "i8",
    "method n d tame width sharable memo_shift "  # constants
    "advance recall source nodes points tasks shared memo "  # addresses that all threads share
    "steps segments items words groups places cursors frames blocks stack calls "  # of its own
    "steps_made segments_made frames_open blocks_open calls_open "
    "task piece rows_loaded columns_loaded",
    "planned done spent value",
)
SOLVER_TYPE = numba.from_dtype(SOLVER)


def own_arrays(n: int) -> dict[str, np.ndarray]:
    segments = 4 * n // ROWS + 16  # each leaf holds half a list of points or more
    return {
        "steps": np.empty(n + 4 * COLUMNS, STEP),
        "segments": np.empty(segments, SEGMENT),
        "items": np.empty((segments, COLUMNS), np.int32),
        "words": np.zeros(n // 32 + 1, np.int64),
        "groups": np.zeros(n // 2048 + 1, np.int64),
        "places": np.empty(2 * n, np.uint8),
        "cursors": np.empty(2 * segments, CURSOR),
        "frames": np.empty(segments, FRAME),
        "stack": np.arange(most_blocks(n)),
        "calls": np.empty(n, CALL),
    }


def _reader(field: str, dtype: np.dtype) -> Any:
    """`at(solver, index)`. A helper would return a copy of the record."""
    kind, offset = numba.from_dtype(dtype), SOLVER_TYPE.offset(field)

    @intrinsic
    def at(_: Any, solver: Any, index: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            start = cgutils.get_record_member(
                builder, args[0], offset, context.get_value_type(kind)
            )
            return builder.gep(builder.load(start), [args[1]])

        return kind(solver, types.intp), build

    return at


node_at, step_at = _reader("nodes", NODE), _reader("steps", STEP)
segment_at, frame_at = _reader("segments", SEGMENT), _reader("frames", FRAME)
cursor_at = _reader("cursors", CURSOR)  # two to a frame: its rows, then its columns
task_at, call_at, memo_at = _reader("tasks", TASK), _reader("calls", CALL), _reader("memo", MEMO)
_NODE_BYTES, _HEIGHT = NODE.itemsize, NODE.fields["height"][1]  # type: ignore[index]


@inline
def items_of(s: Any, segment: int) -> Any:
    return shifted(pointer(s.items, np.int32), segment * COLUMNS)


@inline
def block_at(s: Any, place: int) -> Any:
    return shifted(pointer(s.blocks, np.float64), pointer(s.stack, np.int64)[place] * BLOCK_CELLS)


@inline
def fresh_height(s: Any, node: int) -> float:
    """As another thread may just have published it."""
    cell = pointer(s.nodes + node * _NODE_BYTES + _HEIGHT, np.int64)
    return np.int64(load_acquire(cell)).view(np.float64)


@inline
def publish_height(s: Any, node: int, height: float) -> None:
    cell = pointer(s.nodes + node * _NODE_BYTES + _HEIGHT, np.int64)
    store_release(cell, np.float64(height).view(np.int64))


@inline
def add_node(s: Any, new: int, p: int, q: int, height: float) -> None:
    node, a, b = node_at(s, new), node_at(s, p), node_at(s, q)
    node.left, node.right, node.size, node.owner = p, q, a.size + b.size, 0
    node.twin, node.depth = a.twin if a.twin == b.twin else -1, 1 + max(a.depth, b.depth)
    node.height = 0.0 if node.twin >= 0 else height
