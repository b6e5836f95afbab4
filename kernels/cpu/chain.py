"""The nearest-neighbour chain, in SciPy's order: complete, average, weighted and Ward."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .jit import allocating, helper, inline
from .layout import POINT_ROWS
from .source import DEAD
from .steps import entry, may_continue, merge, nearest, release
from .table import Table


class Chain(NamedTuple):
    links: np.ndarray  # columns, each nearest to the one before
    length: np.ndarray


@allocating
def make_chain(n: int) -> Chain:
    length = np.empty(1, np.int64)
    length[0] = 0
    return Chain(np.empty(n, np.int64), length)


def start(table: Table) -> Chain:
    return make_chain(len(table.heights) + 1)


@helper
def renumber(table: Any, chain: Chain, live: np.ndarray, places: np.ndarray) -> None:
    """Ahead of a squeeze, which keeps the columns `live` and moves column j to `places[j]`."""
    links, kept = chain.links, 0
    for k in range(chain.length[0]):
        if table.born[links[k]] != DEAD:
            links[kept] = places[links[k]]
            kept += 1
    chain.length[0] = kept


@helper
def advance(table: Any, chain: Chain, steps: int) -> None:
    for _ in range(steps):
        if not may_continue(table):
            return
        length = tidy(chain, table.born, table.state[0].lowest)
        x = chain.links[length - 1]
        distance, y = nearest(table, x, table.state[0].lowest)
        # The previous link wins a tie, which is what keeps the chain from circling.
        if length > 1 and entry(table, x, chain.links[length - 2]) <= distance:
            y = chain.links[length - 2]
            chain.length[0] -= 2
            merge(table, min(x, y), max(x, y), distance, False)
        else:
            _release_deep_rows(table, chain)
            push(chain, y)


@inline
def tidy(chain: Chain, states: np.ndarray, lowest: int) -> int:
    """Make the last two links live and distinct, restarting an empty chain.

    Rounding can put a cluster on the chain twice. SciPy then goes on to merge the dead copy.
    """
    links, length = chain.links, chain.length[0]
    while length > 0 and states[links[length - 1]] == DEAD:
        length -= 1
    if length == 0:
        links[0], length = lowest, 1
    top = links[length - 1]
    while length > 1 and (states[links[length - 2]] == DEAD or links[length - 2] == top):
        length -= 1
    links[length - 1], chain.length[0] = top, length
    return length


@inline
def push(chain: Chain, y: int) -> None:
    links, length = chain.links, chain.length[0]
    if length == len(links):  # only repeated links can fill the chain
        links[0], length = links[length - 1], 1
    links[length], chain.length[0] = y, length + 1


@inline
def _release_deep_rows(table: Any, chain: Chain) -> None:
    """Points deep in the chain give up their rows, or a long chain would hold a whole matrix."""
    links, length = chain.links, chain.length[0]
    deepest, restarting = length - POINT_ROWS, length == len(links)
    for k in range(max(deepest, 0), length - 1 if restarting else deepest + 1):
        release(table, links[k])
