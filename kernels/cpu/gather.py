"""List the columns of a block whose values must be fetched one by one, each a cache miss."""

from __future__ import annotations

from typing import Any

import numpy as np

from .jit import inline
from .layout import BLOCK
from .machine import count_bits
from .vector import LANES, bits, load, store

#: How many loads to request ahead of the one in hand: about what a core keeps in flight.
AHEAD = 32
#: The room that the list of one block takes.
LIST_CELLS = BLOCK + LANES

# For each byte, the positions of its set bits, packed to the front.
_POSITIONS = np.zeros((257, 8), np.uint32)
_POSITIONS[:256] = np.argsort(
    ~np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little"),
    kind="stable",
)


@inline
def list_columns(born: Any, lo: int, hi: int, first: int, last: int, out: Any) -> int:
    """List the columns whose state is from `first` to `last`, and return how many there are."""
    count = 0
    for j in range(lo, hi, LANES):
        states = load(born, j)
        found = bits((states >= first) & (states <= last))
        for shift in (0, 8):
            byte = (found >> shift) & 255
            store(out, count, load(_POSITIONS, 8 * byte) + (j + shift))
            count += count_bits(byte)
    return count
