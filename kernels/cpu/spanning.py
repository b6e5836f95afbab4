"""Prim's algorithm, in SciPy's order: single linkage."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .jit import allocating, helper
from .steps import absorb, may_continue
from .table import TREE_SLOT, Table, record_merge


class Spanning(NamedTuple):
    newest: np.ndarray  # the column that joined the tree last; it dies at the next step


@allocating
def make_spanning() -> Spanning:
    newest = np.empty(1, np.int64)
    newest[0] = 0
    return Spanning(newest)


def start(table: Table) -> Spanning:
    stride = table.sweep[0]["stride"]
    table.state[0]["touched"] = 2
    table.arena[TREE_SLOT * stride :][:stride] = math.inf
    return make_spanning()


@helper
def renumber(table: Any, spanning: Spanning, live: np.ndarray, places: np.ndarray) -> None:
    spanning.newest[0] = places[spanning.newest[0]]


@helper
def advance(table: Any, spanning: Spanning, steps: int) -> None:
    for _ in range(steps):
        if not may_continue(table):
            return
        x = spanning.newest[0]
        distance, y = absorb(table, x)
        record_merge(table, x, y, distance)
        spanning.newest[0] = y
