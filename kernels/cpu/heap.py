"""A binary min-heap of columns. Its layout decides ties, so every move is the one SciPy makes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from .jit import helper, inline
from .machine import shifted

#: A key that is only known to lie in an interval: the distance between nodes p and q. An array of
#: them ends in a note, whose p names a bound that has to be narrowed, or is negative.
BOUND = np.dtype([("low", "f8"), ("high", "f8"), ("p", "i4"), ("q", "i4")], align=True)


class Heap(NamedTuple):
    keys: np.ndarray  # by column: numbers or `BOUND`s
    columns: np.ndarray  # by place in the heap
    places: np.ndarray  # by column
    length: np.ndarray


@inline
def heapify(heap: Heap) -> None:
    for place in range(heap.length[0] // 2 - 1, -1, -1):
        _sift_down(heap, place)


@inline
def pop(heap: Heap) -> None:
    heap.length[0] -= 1
    _put(heap, heap.columns[heap.length[0]], 0)
    _sift_down(heap, 0)


@helper
def change(heap: Heap, column: int, key: float) -> None:
    lowered, heap.keys[column] = key < heap.keys[column], key
    if lowered:
        _sift_up(heap, column)
    else:
        _sift_down(heap, heap.places[column])


@helper
def resift(heap: Heap, column: int) -> None:
    """Finish the move of a column whose key has changed, or which a doubt has stopped."""
    _sift_up(heap, column)
    _sift_down(heap, heap.places[column])


def precedes(keys: np.ndarray, a: int, b: int) -> bool:
    """Whether key a is below key b. Once a bound is `doubted`, none is, so every move stops."""
    raise NotImplementedError("only kernels call this")


@inline
def doubted(bounds: np.ndarray) -> bool:
    return bounds[len(bounds) - 1].p >= 0


@overload(precedes, strict=False, jit_options={"_nrt": False, "forceinline": True})
def _comparison_for(keys: Any, a: Any, b: Any) -> Any:
    if isinstance(keys.dtype, types.Record):
        return _bound_precedes
    return lambda keys, a, b: keys[a] < keys[b]


def _bound_precedes(keys: Any, a: Any, b: Any) -> Any:
    x, y = keys[a], keys[b]
    below = x.high < y.low
    if below != (x.low < y.high) and not doubted(keys):
        keys[len(keys) - 1].p = a if x.low < x.high else b
    return below & (not doubted(keys))


@inline
def _sift_up(heap: Heap, column: int) -> None:
    place = heap.places[column]
    while place > 0 and precedes(heap.keys, column, heap.columns[(place - 1) // 2]):
        _put(heap, heap.columns[(place - 1) // 2], place)
        place = (place - 1) // 2
    _put(heap, column, place)


@helper
def _sift_down(heap: Heap, place: int) -> None:
    keys, columns, column = heap.keys, shifted(heap.columns, 0), heap.columns[place]
    length = heap.length[0]
    while 2 * place + 1 < length:
        child = 2 * place + 1
        if child + 1 < length and precedes(keys, columns[child + 1], columns[child]):
            child += 1
        if not precedes(keys, columns[child], column):
            break
        _put(heap, columns[child], place)
        place = child
    _put(heap, column, place)


@inline
def _put(heap: Heap, column: int, place: int) -> None:
    shifted(heap.columns, 0)[place], heap.places[column] = column, place
