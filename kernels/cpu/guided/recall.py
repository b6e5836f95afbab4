"""SciPy's distance between two nodes, for an engine that cannot tell by the means.

Ties come in series, in which one cluster grows and the other stays. So values are remembered, and
a pair is often one update away from one that is.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from numba import types

from ..jit import callback, inline, kernel
from ..machine import call
from ..means.clusters import signed
from ..vector import METHOD_CODES, update
from .blocks import point_distance
from .solver import PENDING, SOLVER_TYPE, add_node, call_at, memo_at, node_at
from .tasks import children, plan

_NEW, _HEIGHT, _TO_LEFT, _TO_RIGHT, _UNWINDING = range(5)
#: Up to the first number of pairs a block is not worth setting up; above the second, threads are.
_TINY, _SMALL = 8, 1 << 18
#: What one call and one block take besides their pairs, in pairs.
_CALL_PAIRS, _BLOCK_PAIRS = 16, 200
_LOOK_BACK = 6  # merges, for a remembered pair
_CENTROID = METHOD_CODES["centroid"]
_BEYOND_SHORT = (1 << 42) - 1  # the square of 11 bits, times a size, fits in 53
_SCATTER = -0x61C8864680B583EB  # 2^64 over the golden ratio


@inline
def between(s: Any, p: int, q: int) -> float:
    """The distance, after which the heights of both nodes are known too.

    If it is `PENDING`, the solver has tasks. Once those are done, ask for the same pair again.
    """
    call(s.recall, (s, signed(p), signed(q)))
    return s.value


@kernel
def distance(solver: np.ndarray, p: int, q: int) -> float:
    """`between`, for Python."""
    return between(solver[0], p, q)


@functools.cache
def recall_function() -> Any:
    return callback(_recall, types.void(SOLVER_TYPE, types.intp, types.intp), "recall")


def _recall(s: Any, p: int, q: int) -> None:
    if not s.calls_open:
        _push(s, p, q)
    while s.calls_open:
        c = call_at(s, s.calls_open - 1)
        node, spare = node_at(s, c.p), 2 * s.n - 1
        if c.stage == _NEW:
            s.value = _at_hand(s, c.p, c.q)
            if s.value != PENDING:
                s.calls_open -= 1
            elif _by_children(s, c.p, c.q):
                c.stage, s.value = _HEIGHT, node.height
                if node.height == PENDING:
                    _push(s, node.left, node.right)
            else:
                c.stage = _UNWINDING
                add_node(s, spare, c.p, c.q, PENDING)
                plan(s, spare)
                s.spent += _BLOCK_PAIRS + node.size * node_at(s, c.q).size
                if s.planned > _SMALL:
                    return
                call(s.advance, (s, math.inf))
        elif c.stage == _HEIGHT:
            c.stage, node.height = _TO_LEFT, s.value
            _push(s, node.left, c.q)
        elif c.stage == _TO_LEFT:
            c.stage, c.to_left = _TO_RIGHT, s.value
            _push(s, node.right, c.q)
        else:
            s.value = node_at(s, spare).height if c.stage == _UNWINDING else _updated(s, c)
            entry = memo_at(s, _place(s, _pair(c.p, c.q)))
            entry.pair, entry.value = _pair(c.p, c.q), s.value
            s.calls_open -= 1


@inline
def _push(s: Any, p: int, q: int) -> None:
    """A call has the younger node first."""
    c, p, q = call_at(s, s.calls_open), _stand_in(s, p), _stand_in(s, q)
    c.p, c.q, c.stage = max(p, q), min(p, q), _NEW
    s.calls_open += 1
    s.spent += _CALL_PAIRS


@inline
def _stand_in(s: Any, node: int) -> int:
    """Equal points have the same distances, so the first stands for all."""
    return signed(node_at(s, node).twin if node < s.n else node)


@inline
def _at_hand(s: Any, p: int, q: int) -> float:
    a, b = signed(node_at(s, p).twin), signed(node_at(s, q).twin)
    if a == b >= 0:
        return 0.0
    known = PENDING if p < s.n else _remembered(s, _pair(p, q))
    if known == PENDING and (p < s.n or (s.method == _CENTROID and min(a, b) >= 0)):
        # Among equal rows, centroid's updates never round a short number, such as a small integer.
        distance = point_distance(s, a, b)
        if p < s.n or not np.float64(distance).view(np.int64) & _BEYOND_SHORT:
            return distance
    return known


@inline
def _by_children(s: Any, p: int, q: int) -> bool:
    """Whether single updates are better than a block: they are few, or will be asked for again."""
    pairs = node_at(s, p).size * node_at(s, q).size
    if pairs <= _TINY or (q < s.n and node_at(s, p).twin >= 0):
        return True
    for _ in range(1 if pairs < _BLOCK_PAIRS else _LOOK_BACK):
        if p < s.n:
            break
        heavy = _stand_in(s, children(s, p)[1])
        if _remembered(s, _pair(heavy, q)) != PENDING:
            return True
        p, q = max(heavy, q), min(heavy, q)
    return False


@inline
def _updated(s: Any, c: Any) -> float:
    node = node_at(s, c.p)
    nx, ny = node_at(s, node.left).size, node_at(s, node.right).size
    return update(s.method, c.to_left, s.value, node.height, nx, ny, node_at(s, c.q).size)


@inline
def _remembered(s: Any, pair: int) -> float:
    entry = memo_at(s, _place(s, pair))
    return entry.value if entry.pair == pair else PENDING


@inline
def _pair(p: int, q: int) -> int:
    return max(p, q) << 32 | min(p, q)


@inline
def _place(s: Any, pair: int) -> int:
    """The one place where a pair can be remembered."""
    return signed(np.uint64(pair * _SCATTER) >> np.uint64(s.memo_shift))
