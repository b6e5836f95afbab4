"""Where the distances between input rows come from: one interface for every metric and matrix.

Engines see only a record of addresses, and call its `fill` by address. So each engine is
compiled once, whatever the metric, and each metric once, whatever the engine.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numba
import numpy as np
from numba import types

from .jit import inline
from .layout import padded
from .machine import address_of, call

#: A band of rows starts on a multiple of this and holds a multiple of it.
BAND = 4
#: The states of a column, besides the number of the merge that made its cluster.
DEAD, POINT = -1, 0

#: `span` is how many columns a call of `fill` needs in order to run at full speed. The fields
#: after it are for the source's own use.
_FIELDS: tuple[str, ...] = ("fill", "born", "span", "data", "depth", "d", "vector", "norms")
_FIELDS += ("starts", "origins", "adjacent")
RECORD = np.dtype([(name, np.intp) for name in _FIELDS], align=True)
_BLANK = dict.fromkeys(_FIELDS, 0)
RECORD_TYPE = numba.from_dtype(RECORD)
#: `fill(record, x, rows, lo, hi, out, stride)` sets `out[r*stride + j - lo]` to the distance from
#: column x + r to column j. It may skip a j that is not a `POINT` and, if rows > 1, any j <= x + r.
#: For one row the range is made of whole vectors. For a band it starts on a multiple of 32, and
#: the fill may run on to the next one.
FILL = types.void(RECORD_TYPE, *[types.intp] * 4, types.CPointer(types.float64), types.intp)


inline(padded)  # registered here, as the planner uses it without numba


@inline
def fill(record: Any, x: int, rows: int, lo: int, hi: int, out: Any, stride: int) -> None:
    call(record.fill, (record, np.intp(x), np.intp(rows), lo, hi, out, np.intp(stride)))


class Source(ABC):
    """Owns the arrays that a record points to. Column j starts out as input row j."""

    #: Roughly what one distance costs, for cutting work into slices.
    seconds_per_pair: float

    def __init__(self, n: int, fill_function: Any, **fields: int) -> None:
        self.n = n
        #: Each column's state. Engines write it.
        self.born = np.zeros(padded(n), np.int32)
        self.born[n:] = DEAD
        self._fill = fill_function  # keeps the compiled code alive
        fields["fill"], fields["born"] = fill_function.address, address_of(self.born)
        self.record = np.array([tuple((_BLANK | fields).values())], RECORD)

    @abstractmethod
    def keep(self, columns: np.ndarray) -> None:
        """Move the given ascending columns to the front."""

    @abstractmethod
    def words(self) -> tuple[np.ndarray, np.ndarray]:
        """Views of all that is kept per column, laid out as panels, for moving columns about."""

    def shrink(self) -> np.ndarray:
        """Return a longer arena. Only a `Triangle` starts with less than the worst case."""
        raise AssertionError("the arena was too short")
