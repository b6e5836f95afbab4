"""The bookkeeping of a round of mutual merges. It runs on the host for every backend."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..jit import kernel
from .clusters import NOBODY

_KEPT, _GONE = 1, 2


class Ledger(NamedTuple):
    nearest: np.ndarray  # or NOBODY, while it is unknown
    costs: np.ndarray  # to the nearest; a lower bound while that is unknown
    marks: np.ndarray  # what became of a cluster in this round


def make_ledger(n: int) -> Ledger:
    return Ledger(np.full(n, NOBODY, np.int32), np.zeros(n), np.zeros(n, np.int8))


@kernel
def match(ledger: Ledger, live: np.ndarray, pairs: np.ndarray, costs: np.ndarray) -> int:
    """Write disjoint pairs of which neither side has anything nearer, and count them."""
    count = 0
    for i in live:
        j = ledger.nearest[i]
        # Comparing costs rather than names lets tied clusters pair up, whomever they chose.
        if j == NOBODY or ledger.costs[i] > ledger.costs[j] or ledger.marks[i] or ledger.marks[j]:
            continue
        a, b = min(i, j), max(i, j)
        pairs[count, 0], pairs[count, 1], costs[count] = a, b, ledger.costs[i]
        ledger.marks[a], ledger.marks[b] = _KEPT, _GONE
        count += 1
    return count


@kernel
def settle(ledger: Ledger, live: np.ndarray, stale: np.ndarray) -> int:
    """Squeeze the merged away out of `live`. List and count those whose nearest is in doubt."""
    kept = count = 0
    for i in live:
        j, mark = ledger.nearest[i], ledger.marks[i]
        live[kept] = stale[count] = i
        kept += mark != _GONE
        count += (mark == _KEPT) | ((mark == 0) & (j != NOBODY) & (ledger.marks[j] != 0))
    for i in stale[:count]:
        ledger.marks[i] = 0
    return count
