"""Find the means that may lie near one of them, by a pass over all, in float32 if that will do.

A pass only ever rules a mean out. Columns keep the order of the clusters' numbers.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..jit import helper, inline, kernel
from ..machine import aligned, lowest_bit, shifted
from ..means.clusters import NOBODY, squared_gap
from ..vector import LANES, bits, lanes_of, load, multiply_add, select, smallest, zeros_like

#: The columns that are tested at once.
RUN = 4 * LANES
#: What a look at one mean in float64 takes, in pairs of points.
LOOK_PAIRS = 16
_GUESSED = 512
_LIVE_SHARE = 0.8  # below this, the columns are squeezed
_ROUNDING = 2.0**-24
_HUGE = 1e37
_PROBES, _MOST_BLURRED = 16, 0.01
_TOP_EXPONENT = 40  # of the coordinates: their squares times a size still fit float32
STATE = np.dtype(
    [
        ("columns", "i8"),
        ("live", "i8"),
        ("zoom", "f8"),
        ("blur", "f8"),  # how far a gap can be off, as a share of a mean's norm
        ("underflow", "f8"),
    ],
    align=True,
)


class Scan(NamedTuple):
    state: np.ndarray
    #: By run: coordinates and then a weight, each by column. An empty column lies at infinity.
    runs: np.ndarray
    ids: np.ndarray  # by column
    columns: np.ndarray  # by cluster


def make_scan(means: np.ndarray, weight: float) -> Scan:
    """In float64 where float32 runs many means together, as in tight clumps that lie far apart."""
    (n, d), exponent = means.shape, math.frexp(max(means.max(), -means.min()))[1]
    zoom, ids = 2.0 ** min(_TOP_EXPONENT - exponent, 400), np.arange(n, dtype=np.int32)
    # Both blurs also cover the rounding that a mean can gather over n merges.
    for dtype, *errors in (np.float32, 4 * _ROUNDING, 1e-30), (float, 2.0**-50 * (n + 4), 1e-290):
        runs = aligned((n // RUN + 1, d + 1, RUN), dtype)
        runs[-1, :d], runs[:, d] = math.inf, weight
        scan = Scan(np.array([(n, n, zoom, *errors)], STATE), runs, ids, ids.copy())
        if _place_all(scan, means) < _PROBES * (RUN + _MOST_BLURRED * n):
            break
    return scan


@kernel
def _place_all(scan: Scan, means: np.ndarray) -> int:
    """Returns how many other means a few probes cannot tell from their own."""
    n, blurred = len(means), 0
    for i in range(n):
        place(scan, means, i)
    for i in range(0, n, 1 + n // _PROBES):
        test, first = window(scan, norm_of(means, i), 0.0, 0.0, 0.0), 0
        while first < n:
            lo, hits = next_near(scan, i, first, n, test)
            while hits:
                blurred += squared_gap(means, i, lo + lowest_bit(hits)) > 0
                hits &= hits - 1
            first = lo + RUN
    return blurred


@inline
def place(scan: Scan, means: np.ndarray, i: int) -> None:
    cell, zoom = _cell(scan, scan.columns[i]), scan.state[0].zoom
    for k in range(means.shape[1]):
        cell[k * RUN] = means[i, k] * zoom


@inline
def weigh(scan: Scan, i: int, weight: float) -> None:
    _cell(scan, scan.columns[i])[(scan.runs.shape[1] - 1) * RUN] = max(
        -10 * _HUGE, min(weight, _HUGE)
    )


@helper
def remove(scan: Scan, i: int) -> None:
    """This may move the other columns."""
    s, kept = scan.state[0], 0
    _cell(scan, scan.columns[i])[0], scan.ids[scan.columns[i]] = math.inf, NOBODY
    s.live -= 1
    if s.live + RUN > _LIVE_SHARE * s.columns:
        return
    for column in range(s.columns):
        j = scan.ids[column]
        if j != NOBODY:
            target, cell = _cell(scan, kept), _cell(scan, column)
            for k in range(0, scan.runs.shape[1] * RUN, RUN):
                target[k] = cell[k]
            scan.ids[kept], scan.columns[j], kept = j, kept, kept + 1
    for column in range(kept, s.columns):
        _cell(scan, column)[0] = math.inf
    s.columns = kept


@inline
def scan_pairs(scan: Scan) -> float:
    """What a whole pass takes, in pairs of points."""
    return 100 + 0.03 * scan.runs.shape[1] * scan.state[0].columns


@inline
def window(scan: Scan, norm: float, scale: float, shift: float, typical: float) -> Any:
    """Widen the test `gap² <= scale·weight + shift` for rounding, about a mean of the given norm.

    Rounding the means moves a gap by a blur, and (gap + blur)² <= (1 + e)·gap² + (1 + 1/e)·blur²
    for any e. The one chosen is best for a `typical` gap. `scale` must be in the scan's units.
    """
    zoom, d = scan.state[0].zoom, scan.runs.shape[1]
    blur = scan.state[0].blur * norm
    e = _ROUNDING + min(blur / (typical + 1e-300), 2.0**-6)
    sums = 1 + 4 * _ROUNDING * (d + 8)
    shift = ((1 + e) * shift + (1 + 1 / e) * blur * blur) * zoom * zoom
    return min((1 + e) * sums * scale, _HUGE), min(sums * shift + scan.state[0].underflow, _HUGE)


@inline
def next_near(scan: Scan, i: int, first: int, end: int, test: Any) -> tuple[int, int]:
    """The first run with a column from `first` on that passes a `window` about cluster i.

    Returns where the run starts, and a bit for each such column; no bits once `end` is reached.
    """
    d, runs, query = scan.runs.shape[1] - 1, shifted(scan.runs, 0), _cell(scan, scan.columns[i])
    scale, shift, wanted = -test[0], -test[1], -1 << (first & RUN - 1)
    for lo in range(first & -RUN, end, RUN):
        run = shifted(runs, lo * (d + 1))
        a = multiply_add(load(run, d * RUN), scale, shift)
        b = multiply_add(load(run, d * RUN + LANES), scale, shift)
        c = multiply_add(load(run, d * RUN + 2 * LANES), scale, shift)
        e = multiply_add(load(run, d * RUN + 3 * LANES), scale, shift)
        for k in range(0, d * RUN, RUN):
            a, b = _add_square(a, run, k, query[k]), _add_square(b, run, k + LANES, query[k])
            c = _add_square(c, run, k + 2 * LANES, query[k])
            e = _add_square(e, run, k + 3 * LANES, query[k])
        if bits(_lesser(_lesser(a, b), _lesser(c, e)) < 0):
            low, high = bits(a < 0) | bits(b < 0) << LANES, bits(c < 0) | bits(e < 0) << LANES
            hits = (low | high << 2 * LANES) & wanted
            if hits:
                return lo, hits
        wanted = -1
    return end, 0


@inline
def guess_nearest(scan: Scan, i: int) -> int:
    """A near one among some clusters after i, or `NOBODY`. It spares a search most of its hits."""
    query, d = _cell(scan, scan.columns[i]), scan.runs.shape[1] - 1
    start = (scan.columns[i] | LANES - 1) + 1
    least = places = zeros_like(scan.runs) + math.inf
    for lo in range(start, min(start + _GUESSED, scan.state[0].columns), LANES):
        sums, cells = zeros_like(scan.runs), _cell(scan, lo)
        for k in range(0, d * RUN, RUN):
            sums = _add_square(sums, cells, k, query[k])
        least, places = _lesser(sums, least), select(sums < least, lo - start, places)
    if smallest(least) == math.inf:
        return NOBODY
    lane = lowest_bit(bits(least == smallest(least)))
    return scan.ids[start + lane + int(smallest(select(lanes_of(1 << lane), places, math.inf)))]


@inline
def _add_square(sums: Any, run: Any, at: int, x: float) -> Any:
    gaps = load(run, at) - x
    return multiply_add(gaps, gaps, sums)


@inline
def _lesser(x: Any, y: Any) -> Any:
    return select(x < y, x, y)


@inline
def _cell(scan: Scan, column: int) -> Any:
    return shifted(scan.runs, (column & -RUN) * scan.runs.shape[1] + (column & RUN - 1))


@inline
def norm_of(means: np.ndarray, i: int) -> float:
    squares = 0.0
    for k in range(means.shape[1]):
        squares += means[i, k] * means[i, k]
    return math.sqrt(squares)
