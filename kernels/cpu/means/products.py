"""Search by float32 matrix products, for many queries at once at high d.

A tile of products is tested while it is still in registers or L1, so unlike with BLAS no block
of the matrix is ever written out and read back. Only the queries are packed.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..jit import helper, inline, kernel
from ..lanes import INT64, call_intrinsic, load_lanes, splat, store_lanes
from ..machine import aligned, host_has, lowest_bit, shifted
from ..vector import LANES, bits, load, select, store
from .clusters import Clusters, cost
from .sketch import GIVE, NORM, SPREAD, TERMS, Sketch, bound, threshold
from .ties import Sink, offer, radius

#: The columns of a tile: as many as leave a few vector registers for the operands.
_COLUMNS = 12 if host_has("avx512f") else 6
_THRESHOLD = TERMS
_PANEL_BYTES = 160_000  # packed queries should stay in L2 while the columns pass


class Pass(NamedTuple):
    queries: np.ndarray
    columns: np.ndarray
    labels: np.ndarray  # by cluster; a pair with equal labels does not count
    mutual: bool  # whether the columns' lists are filled as well
    exact: bool  # whether keys are float64 costs rather than float32 bounds


class Scratch(NamedTuple):
    panels: np.ndarray  # by panel: -2 times the coordinates, terms and threshold, then by lane
    labels: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray  # of those columns
    tile: np.ndarray


def make_scratch(d: int) -> Scratch:
    count = min(16, max(1, _PANEL_BYTES // (4 * LANES * d)))
    panels, tile = (aligned((*s, LANES), np.float32) for s in ((count, d + 4), (_COLUMNS,)))
    columns, thresholds = np.empty(_COLUMNS, np.int64), np.empty(_COLUMNS, np.float32)
    return Scratch(panels, np.empty(count * LANES, np.int32), columns, thresholds, tile)


@kernel
def scan(c: Clusters, sketch: Sketch, lists: Sink, task: Pass, scratch: Scratch) -> None:
    """Offer every column to every query's list."""
    d, stride = c.means.shape[1], sketch.rows.shape[1]
    for lo in range(0, len(task.queries), len(scratch.labels)):
        queries = task.queries[lo : lo + len(scratch.labels)]
        _pack(sketch, lists, task.labels, queries, scratch)
        for first in range(0, len(task.columns), _COLUMNS):
            count = min(_COLUMNS, len(task.columns) - first)
            for r in range(_COLUMNS):
                j = scratch.columns[r] = task.columns[first + min(r, count - 1)]
                limit = threshold(sketch, radius(lists, j)) if task.mutual else -math.inf
                scratch.thresholds[r] = limit
            for panel in range(-(-len(queries) // LANES)):
                cells = shifted(scratch.panels, panel * (d + 4) * LANES)
                rows, tile = shifted(sketch.rows, 0), shifted(scratch.tile, 0)
                _multiply(cells, d, rows, stride, shifted(scratch.columns, 0), tile)
                for r in range(count):
                    hits = _test(sketch, task, scratch, shifted(cells, d * LANES), panel, r)
                    if hits:
                        _collect(c, sketch, lists, task, scratch, lo, panel, r, hits)


@helper
def _pack(
    sketch: Sketch, lists: Sink, labels: np.ndarray, queries: np.ndarray, scratch: Scratch
) -> None:
    panels, d = scratch.panels, scratch.panels.shape[1] - 4
    for place in range(-(-len(queries) // LANES) * LANES):
        panel, lane = divmod(place, LANES)
        i = queries[min(place, len(queries) - 1)]
        for k in range(d):
            panels[panel, k, lane] = np.float32(-2) * sketch.rows[i, k]
        for k in range(TERMS):
            panels[panel, d + k, lane] = sketch.terms[i, k]
        panels[panel, d + _THRESHOLD, lane] = threshold(sketch, radius(lists, i))
        scratch.labels[place] = labels[i]
        if place >= len(queries):
            panels[panel, d + NORM, lane] = math.inf


@inline
def _test(sketch: Sketch, task: Pass, scratch: Scratch, terms: Any, panel: int, r: int) -> int:
    """Turn a column's products into bounds. The lanes that either side's list may want."""
    norm, give = load(terms, NORM * LANES), load(terms, GIVE * LANES)
    j, spread = scratch.columns[r], load(terms, SPREAD * LANES)
    bounds = bound(sketch, j, load(scratch.tile, r * LANES), norm, give, spread)
    own, other = load(terms, _THRESHOLD * LANES), scratch.thresholds[r]
    hits = bits(bounds < select(own > other, own, other))
    if hits:
        store(scratch.tile, r * LANES, bounds)
        hits &= ~bits(load(scratch.labels, panel * LANES) == task.labels[j])
    return hits


@inline
def _collect(
    c: Clusters,
    sketch: Sketch,
    lists: Sink,
    task: Pass,
    scratch: Scratch,
    lo: int,
    panel: int,
    r: int,
    hits: int,
) -> None:
    j, row = scratch.columns[r], c.means.shape[1] + _THRESHOLD
    while hits:
        lane = lowest_bit(hits)
        hits &= hits - 1
        i = task.queries[lo + panel * LANES + lane]
        key = cost(c, i, j) if task.exact else scratch.tile[r, lane] * sketch.unit
        offer(lists, i, j, key)
        scratch.panels[panel, row, lane] = threshold(sketch, radius(lists, i))
        if task.mutual:
            offer(lists, j, i, key)
            scratch.thresholds[r] = threshold(sketch, radius(lists, j))


@intrinsic
def _multiply(_: Any, panel: Any, d: Any, rows: Any, stride: Any, columns: Any, tile: Any) -> Any:
    """Write the products of a panel with each of `_COLUMNS` rows, summed in registers."""

    def build(context: Any, b: Any, signature: Any, args: Any) -> None:
        panel, d, rows, stride, columns, tile = args
        picks = (b.load(b.gep(columns, [INT64(r)])) for r in range(_COLUMNS))
        starts = [b.gep(rows, [b.mul(pick, stride)]) for pick in picks]
        zero = ir.VectorType(ir.FloatType(), LANES)(None)
        sums = [cgutils.alloca_once_value(b, zero) for _ in starts]
        with cgutils.for_range(b, d) as loop:
            x = load_lanes(b, panel, b.mul(loop.index, INT64(LANES)), LANES)
            for start, cell in zip(starts, sums, strict=True):
                y = splat(b, b.load(b.gep(start, [loop.index])), LANES)
                b.store(call_intrinsic(b, "fmuladd", x, y, b.load(cell)), cell)
        for r, cell in enumerate(sums):
            store_lanes(b, tile, INT64(r * LANES), b.load(cell))

    return types.void(panel, types.intp, rows, types.intp, columns, tile), build
