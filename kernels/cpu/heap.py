"""A binary min-heap of columns. Its layout decides ties, so every move is the one SciPy makes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .jit import helper, inline


class Heap(NamedTuple):
    keys: np.ndarray  # by column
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
    place, lowered = heap.places[column], key < heap.keys[column]
    heap.keys[column] = key
    if not lowered:
        _sift_down(heap, place)
        return
    while place > 0 and heap.keys[heap.columns[(place - 1) // 2]] > key:
        _put(heap, heap.columns[(place - 1) // 2], place)
        place = (place - 1) // 2
    _put(heap, column, place)


@helper
def _sift_down(heap: Heap, place: int) -> None:
    keys, columns, column = heap.keys, heap.columns, heap.columns[place]
    while 2 * place + 1 < heap.length[0]:
        child = 2 * place + 1
        if child + 1 < heap.length[0] and keys[columns[child + 1]] < keys[columns[child]]:
            child += 1
        if not keys[column] > keys[columns[child]]:
            break
        _put(heap, columns[child], place)
        place = child
    _put(heap, column, place)


@inline
def _put(heap: Heap, column: int, place: int) -> None:
    heap.columns[place], heap.places[column] = column, place
