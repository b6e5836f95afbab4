"""Prim's algorithm, in SciPy's order: single linkage, with two rows of memory."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .jit import kernel
from .source import DEAD
from .sweep import CURRENT, NO_COMPARE, UNFILLED
from .table import Table, may_continue, record_merge, run_sweep

_NEWEST_SLOT, _TREE_SLOT = 0, 1


class Spanning(NamedTuple):
    newest: np.ndarray  # the column that joined the tree last; it dies at the next step


def start(table: Table) -> Spanning:
    stride = table.sweep[0]["stride"]
    table.state[0]["touched"] = 2
    table.arena[_TREE_SLOT * stride :][:stride] = math.inf
    return Spanning(np.zeros(1, np.int64))


def renumber(table: Table, spanning: Spanning, live: np.ndarray) -> None:
    spanning.newest[:] = np.searchsorted(live, spanning.newest)


@kernel
def advance(table: Table, spanning: Spanning, steps: int) -> None:
    s = table.sweep[0]
    s.x_slot, s.x_since = _NEWEST_SLOT, UNFILLED
    s.y_slot, s.y_since = _TREE_SLOT, CURRENT
    s.fill_from, s.scan_from, s.compare_below = 0, 0, NO_COMPARE
    for _ in range(steps):
        if not may_continue(table):
            return
        x = s.x = s.y = spanning.newest[0]
        table.born[x] = DEAD
        distance, y = run_sweep(table, x)
        record_merge(table, x, y, distance)
        spanning.newest[0] = y
