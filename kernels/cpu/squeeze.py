"""Remove a table's dead columns, in place."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .jit import kernel
from .machine import shifted
from .source import DEAD
from .table import Table, resize


def live_columns(table: Table) -> np.ndarray:
    return (table.born != DEAD).nonzero()[0]


def row_waves(table: Table, stride: int, step: int) -> Iterator[list[np.ndarray]]:
    """The slots in use, in waves of groups. A wave's groups can move side by side."""
    s = table.state[0]
    used = np.ones(s["touched"], bool)
    used[table.spare[: s["spare"]]] = False
    start = 0
    while start < len(used):
        # A wave lands on space that earlier waves have left, or is a single ascending group.
        stop = max(start + step, start * int(table.sweep[0]["stride"]) // stride)
        slots = start + used[start:stop].nonzero()[0]
        yield [slots[i : i + step] for i in range(0, len(slots), step)]
        start = stop


@kernel
def squeeze_rows(
    arena: np.ndarray, slots: np.ndarray, live: np.ndarray, old_stride: int, new_stride: int
) -> None:
    for slot in slots:
        old, new = shifted(arena, slot * old_stride), shifted(arena, slot * new_stride)
        for j in range(len(live)):
            new[j] = old[live[j]]


@kernel
def squeeze_columns(table: Table, live: np.ndarray) -> None:
    """Finish a squeeze, once the rows have moved."""
    for new, old in enumerate(live):
        table.born[new], table.row[new] = table.born[old], table.row[old]
        table.slot[new], table.stamp[new] = table.slot[old], table.stamp[old]
        table.size[new], table.bound[new] = table.size[old], table.bound[old]
    for j in range(len(live), table.sweep[0].columns):
        table.born[j] = DEAD
    resize(table, len(live))
