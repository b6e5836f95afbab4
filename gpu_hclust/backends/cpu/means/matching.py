"""Single linkage with SciPy's bits, from a search that need not have them.

Borůvka's rounds collect the edges that rounding could put in a minimum spanning tree. Only these
get SciPy's own lengths, and Prim's algorithm then runs on them alone.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...._arrays import to_host
from ...._job import Job
from ...._progress import Report, stage
from ....kernels.cpu.means import lengths, replay, ties
from ....kernels.cpu.means.forest import Forest, make_forest
from ....kernels.cpu.means.shortlists import Shortlists
from ....kernels.faults import NonFiniteDistance, Unsuited
from ....kernels.formulas.kinds import Fold
from ....kernels.formulas.metrics import METRICS
from ...means import ANGULAR, boruvka
from ...means.start import Merges, Start, nearly_sorting, prepare
from ..workers import Workers
from . import prices
from .engines import point_space
from .spaces import PointTree, Products, in_pieces

_SEARCH_SHARE = 0.9  # of the progress bar
_ROWS_PER_SLICE = 1 << 18
_CELLS_PER_GATHER = 1 << 14
# Within these, no sum overflows, and underflow costs the cosine no digit.
_SHORTEST, _LONGEST = 1e-100, 1e150


def merges(job: Job, report: Report) -> Merges:
    assert job.method
    assert job.distance
    fold, angular = job.distance.formula, job.distance.name in ANGULAR
    assert isinstance(fold, Fold)
    rows = to_host(job.distance.operands(job.data).rows) if angular else None
    start = _prepare(job, rows)
    with Workers() as workers:
        searching = stage(report, 0, _SEARCH_SHARE)
        start, edges = _find_edges(start, _slack(job.d, angular), workers, searching)
        heights = _measure(fold, start, rows, edges, workers)
    firsts, repeats = start.rows, start.repeats
    del start, rows
    order, ranks = nearly_sorting(heights), np.empty(len(edges), np.int32)
    heights = heights.take(order)
    if (heights[1:] < heights[:-1]).any():
        rest = heights.argsort(kind="stable")
        order, heights = order.take(rest), heights.take(rest)
    tied = replay.rank(heights, order, ranks)
    if not (tied or len(repeats) or len(edges) >= job.n or job.method.sided):
        return firsts.take(edges).take(order, axis=0), heights
    del order
    state = replay.make_replay(firsts, repeats, edges, ranks)
    del edges, ranks
    for done in range(0, job.n, _ROWS_PER_SLICE):
        report(_SEARCH_SHARE + (1 - _SEARCH_SHARE) * done / job.n)
        replay.advance(state, min(job.n, done + _ROWS_PER_SLICE))
    return _sorted_merges(state.order, heights)


def _prepare(job: Job, directions: np.ndarray | None) -> Start:
    """Rows that only become equal at unit length must stay apart, so they are scaled last."""
    assert job.distance
    if directions is not None:
        plain = replace(job.distance, spec="euclidean", metric=METRICS["euclidean"])
        job = replace(job, data=directions, distance=plain)
    try:
        start = prepare(job)
    except NonFiniteDistance:  # a bound, which may be too careful
        raise Unsuited from None
    if not start.extent < _LONGEST:
        raise Unsuited
    if directions is None:
        return start
    points = start.clusters.means
    with np.errstate(all="ignore"):
        norms = np.sqrt(np.einsum("ij,ij->i", points, points))
    if not _SHORTEST < norms.min() <= norms.max() < _LONGEST:
        raise Unsuited
    points /= norms[:, None]
    return replace(start, centre=points.mean(axis=0), extent=2.1)


def _slack(d: int, angular: bool) -> tuple[float, float]:
    """A cost past `factor * cost + term` has a strictly greater length in SciPy.

    With u = 2^-53, either side's sum errs by (d + 2)u of itself, and a root joins neighbours
    within 4u. Twice SciPy's cosine distance lies within (12d + 32)u of the cost.
    """
    share = 64 * (d + 4) * 2.0**-53
    return 1 + share, share if angular else 2.0**-1000


def _find_edges(
    start: Start, slack: tuple[float, float], workers: Workers, report: Report
) -> tuple[Start, np.ndarray]:
    """The edges between clusters, and a loop at each that has copies."""
    n, d = start.clusters.means.shape
    room = prices.most_edges(n + len(start.repeats), d)
    edges, count = np.empty((room, 2), np.int32), 0
    if n > 1:
        start, space = point_space(start, workers)
        forest = make_forest(n, slack)
        collector = _Collector(space, forest, edges[: room - min(n, len(start.repeats))])
        boruvka.grow(forest, space, report, workers.each, collector.collect)
        count = collector.count()
    has_copies = np.zeros(n + len(start.repeats), bool)
    has_copies[start.repeats[:, 0]] = True
    loops = np.flatnonzero(has_copies.take(start.rows)) if len(start.repeats) else start.rows[:0]
    edges[count : count + len(loops)] = loops[:, None]
    return start, edges[: count + len(loops)]


class _Collector:
    def __init__(self, space: PointTree | Products, forest: Forest, edges: np.ndarray) -> None:
        self._space, self._net = space, ties.make_net(forest, edges)
        self._queries = np.empty(len(forest.labels), np.int32)

    def collect(self, lists: Shortlists, report: Report) -> None:
        def watch(done: float) -> None:
            self.count()
            report(done)

        queries = self._queries[: ties.harvest(self._net, lists, self._queries)]
        if len(queries):
            self._space.trawl(queries, self._net, watch)
            ties.mark_known(self._net, queries)
        self.count()

    def count(self) -> int:
        if self._net.caught[0] > len(self._net.edges):
            raise Unsuited
        return int(self._net.caught[0])


def _measure(
    fold: Fold, start: Start, rows: np.ndarray | None, edges: np.ndarray, workers: Workers
) -> np.ndarray:
    """The edges' lengths, from `rows` if the means are not the rows that SciPy reads."""
    out, d = np.empty(len(edges)), start.clusters.means.shape[1]

    def on_means(piece: slice) -> None:
        lengths.measure(fold, start.clusters.means, edges[piece], out[piece])

    def on_rows(piece: slice) -> None:
        assert rows is not None
        step = max(1, _CELLS_PER_GATHER // d)
        for lo in range(piece.start, piece.stop, step):
            part = slice(lo, min(lo + step, piece.stop))
            ends = np.ascontiguousarray(rows[start.rows[edges[part].ravel()]], np.float64)
            pairs = np.arange(len(ends), dtype=np.int32).reshape(-1, 2)
            lengths.measure(fold, ends, pairs, out[part])

    in_pieces(workers, on_means if rows is None else on_rows, len(edges), 3e-9 + 1e-9 * d)
    return out


def _sorted_merges(words: np.ndarray, heights: np.ndarray) -> Merges:
    """SciPy pairs each row with the one that joined before it, and sorts them stably."""
    steps = words[1:] & ~replay.LOW | np.arange(len(words) - 1)
    steps.sort()
    rows, places = words & replay.LOW, steps & replay.LOW
    pairs = np.empty((len(steps), 2), np.int64)
    pairs[:, 0], pairs[:, 1] = rows.take(places), rows[1:].take(places)
    return pairs, heights.take(steps >> replay.SHIFT)
