"""The two ways to find neighbours among means: a tree of boxes, and matrix products."""

from __future__ import annotations

import itertools
import math
import threading
from collections.abc import Callable, Iterator

import numpy as np

from ...._progress import Report, stage
from ....kernels.cpu.means import batches, boxes, products, shortlists, sketch
from ....kernels.cpu.means.clusters import NOBODY, SINGLE, roots
from ....kernels.cpu.means.partition import arrange
from ....kernels.cpu.means.shortlists import Shortlists, make_lists
from ....kernels.cpu.means.ties import Net, Sink
from ....kernels.cpu.vector import LANES
from ...means.start import Start
from ..workers import Workers
from .prices import (
    POINT_LIST,
    PRODUCTS_LIST,
    SURELY_TREE,
    exact_seconds,
    pair_seconds,
    tree_list_length,
    vector_seconds,
    visit_seconds,
    worst_batch_seconds,
)

_SMALL_TREE = 256  # a smaller one is not worth rebuilding
_TASK_SECONDS = 3e-3
_THREAD_SECONDS = 6e-4  # less work does not repay waking a thread
_RUN = 1 << 13  # points that stay in cache while they are split all the way down
_PROBES, _PROBED_LEAVES = 64, 12
_NORMS = {"cityblock": boxes.SUM, "chebyshev": boxes.LARGEST}
_LEAST_BLOCKS = 8


def in_pieces(
    workers: Workers,
    work: Callable[[slice], object],
    count: int,
    seconds: float,
    report: Report = id,
) -> None:
    """Apply `work` to slices of `count` items that take about `seconds` each."""
    if 0 < count * seconds < _THREAD_SECONDS:
        work(slice(0, count))
        report(1.0)
        return
    step = max(1, int(max(_TASK_SECONDS / 8, min(_TASK_SECONDS, count * seconds / 16)) / seconds))
    pieces = (slice(lo, min(lo + step, count)) for lo in range(0, count, step))
    workers.each(work, pieces, lambda piece: report(piece.stop / count))


def kd_order(points: np.ndarray, ids: np.ndarray, workers: Workers) -> np.ndarray:
    order, span = ids.copy(), 1 << (len(ids) - 1).bit_length()

    def split(task: tuple[int, int, int]) -> None:
        run = order[task[0] : task[0] + task[1]]
        arrange(points, run, np.empty(len(run)), *task[1:])

    while span > LANES:
        last = span if span > _RUN else 2 * LANES
        workers.each(split, [(lo, span, last) for lo in range(0, len(ids), span)])
        span = last // 2
    return order


def _search_all(
    workers: Workers,
    search: Callable[[np.ndarray], int],
    queries: np.ndarray,
    seconds: float,
    report: Report,
) -> None:
    """`search` counts the queries that it did: they may take far longer than the probe's."""

    def work(piece: slice) -> None:
        part = queries[piece]
        if (done := search(part)) < len(part):
            left.append(part[done:])

    while len(queries):
        left: list[np.ndarray] = []
        in_pieces(workers, work, len(queries), seconds, report)
        queries = np.sort(np.concatenate(left)) if left else queries[:0]


def _open_lists(n: int, length: int, queries: np.ndarray) -> Shortlists:
    """Lists of which only the queries' are ready to be filled."""
    lists = Shortlists(np.empty((n, length), np.int32), np.empty((n, length)))
    lists.keys[queries] = math.inf
    return lists


class Tree:
    """Exact searches that skip distant boxes."""

    def __init__(self, start: Start, workers: Workers) -> None:
        """The clusters must be in k-d order."""
        clusters, order = start.clusters, roots(start.clusters)
        self.clusters, self.workers = clusters, workers
        self.list_length = tree_list_length(clusters.means.shape[1])
        self.boxes = boxes.make_boxes(clusters, order, boxes.SQUARES)
        #: What one search takes, judged by the nodes that a few of them visit.
        self.seconds = self._probe(order[:: 1 + len(order) // _PROBES].copy())

    def fill(self, queries: np.ndarray, lists: Shortlists, report: Report) -> None:
        def search(part: np.ndarray) -> int:
            return boxes.fill(self.clusters, self.boxes, lists, part, boxes.make_stack())[0]

        _search_all(self.workers, search, queries, self.seconds, report)

    def update(self, changed: np.ndarray, live: int) -> None:
        if 2 * live > len(self.boxes.ids):
            boxes.reseat(self.clusters, self.boxes, changed)
        else:
            self.rebuild()

    def tidy(self, live: int) -> int:
        """Rebuild a tree that is half empty. Returns the live count at which it is due again."""
        if len(self.boxes.ids) >= max(2 * live, _SMALL_TREE):
            self.rebuild()
        return len(self.boxes.ids) // 2 if len(self.boxes.ids) >= _SMALL_TREE else 0

    def rebuild(self) -> None:
        c, ids = self.clusters, self.boxes.ids
        order = kd_order(c.means, ids[c.parent[ids] == ids], self.workers)
        self.boxes = boxes.make_boxes(c, order, self.boxes.norm)

    def _probe(self, queries: np.ndarray) -> float:
        c, (n, d) = self.clusters, self.clusters.means.shape
        lists = _open_lists(n, 1, queries)
        done, visits = boxes.fill(c, self.boxes, lists, queries, boxes.make_stack())
        return visits / done * visit_seconds(d)


class PointTree:
    """A tree for Borůvka's rounds. Its points never move, so a leaf's are searched together."""

    list_length = POINT_LIST

    def __init__(self, start: Start, workers: Workers) -> None:
        """The clusters must be in k-d order."""
        c, self.workers = start.clusters, workers
        n, self._d = c.means.shape
        self.boxes = boxes.make_boxes(c, c.parent, _NORMS.get(start.metric, boxes.SQUARES))
        self._batches: dict[tuple[int, int], batches.Batch] = {}
        #: What each point's first search takes.
        self.seconds = worst_batch_seconds(n, self._d) if self._d <= SURELY_TREE else self._probe(n)

    def fill(
        self, queries: np.ndarray, lists: Shortlists, report: Report, labels: np.ndarray
    ) -> None:
        self._search(queries, lists, self.list_length, labels, report)

    def trawl(self, queries: np.ndarray, net: Net, report: Report) -> None:
        self._search(queries, net, 0, net.forest.labels, report)

    def _search(
        self, queries: np.ndarray, sink: Sink, places: int, labels: np.ndarray, report: Report
    ) -> None:
        def search(part: np.ndarray) -> int:
            return batches.fill(self.boxes, sink, part, self._batch(places))[0]

        boxes.retag(self.boxes, labels)
        _search_all(self.workers, search, queries, self.seconds, report)

    def _batch(self, places: int) -> batches.Batch:
        key = threading.get_ident(), places
        if key not in self._batches:
            self._batches[key] = batches.make_batch(places, self._d)
        return self._batches[key]

    def _probe(self, n: int) -> float:
        """Judged by the work that a few leaves take."""
        step = LANES * (1 + n // LANES // min(_PROBED_LEAVES, 2 + n // 2000))
        queries = (np.arange(step // 2 & -LANES, n, step)[:, None] + np.arange(LANES)).ravel()
        queries = queries[queries < n].astype(np.int32)
        lists, batch = _open_lists(n, POINT_LIST, queries), self._batch(POINT_LIST)
        boxes.retag(self.boxes, self.boxes.ids)
        done, work = batches.fill(self.boxes, lists, queries, batch)
        return work / done * vector_seconds(self._d)


class Products:
    """Searches that meet every live cluster in float32, and the contenders in float64."""

    def __init__(self, start: Start, workers: Workers) -> None:
        self.clusters, self.workers = start.clusters, workers
        self.list_length = POINT_LIST if start.clusters.rule == SINGLE else PRODUCTS_LIST
        n, self._d = start.clusters.means.shape
        self.sketch = sketch.make_sketch(self.clusters, start.centre, start.extent)
        self._numbers = np.arange(n, dtype=np.int32)
        self.update(roots(self.clusters), n)

    def fill(
        self,
        queries: np.ndarray,
        lists: Shortlists,
        report: Report,
        labels: np.ndarray | None = None,
    ) -> None:
        limits, labels = lists.keys[queries, -1], self._numbers if labels is None else labels
        self._scan(queries, lists, labels, False, stage(report, 0, 0.95))

        def sharpen(piece: slice) -> None:
            spare = make_lists(1, lists.ids.shape[1])
            shortlists.sharpen(self.clusters, lists, queries[piece], spare)

        seconds = lists.ids.shape[1] * exact_seconds(self._d)
        in_pieces(self.workers, sharpen, len(queries), seconds)
        # Where float32 could not tell a whole list apart, float64 judges every contender.
        unsure = (lists.ids[queries, 0] == NOBODY) & (lists.keys[queries, 0] < limits)
        if unsure.any():
            shortlists.clear_all(lists, queries[unsure], limits[unsure])
            self._scan(queries[unsure], lists, labels, True, stage(report, 0.95, 1))

    def trawl(self, queries: np.ndarray, net: Net, report: Report) -> None:
        self._scan(queries, net, net.forest.labels, True, report)

    def update(self, changed: np.ndarray, live: int) -> None:
        def draw(piece: slice) -> None:
            sketch.draw_all(self.clusters, self.sketch, alive[piece])

        alive = changed[self.clusters.parent[changed] == changed]
        in_pieces(self.workers, draw, len(alive), 1e-8 + 1.5e-9 * self._d)

    def _scan(
        self,
        queries: np.ndarray,
        lists: Sink,
        labels: np.ndarray,
        exact: bool,
        report: Report,
    ) -> None:
        others = np.setdiff1d(roots(self.clusters), queries, True)
        # In the order of their labels, whole blocks lie within one tree and can be skipped.
        queries, others = (x[np.argsort(labels[x], kind="stable")] for x in (queries, others))
        done, pairs = 0.0, len(queries) * (len(queries) / 2 + len(others))

        def work(task: tuple[np.ndarray, np.ndarray, bool]) -> None:
            rows, columns, mutual = task
            if not labels[rows[0]] == labels[rows[-1]] == labels[columns[0]] == labels[columns[-1]]:
                plan = products.Pass(rows, columns, labels, mutual, exact)
                products.scan(
                    self.clusters, self.sketch, lists, plan, products.make_scratch(self._d)
                )

        seconds = exact_seconds(self._d) / 4 if exact else pair_seconds(self._d)
        for wave in _waves(queries, others, _TASK_SECONDS / seconds):
            self.workers.each(work, wave)
            done += sum(len(rows) * len(columns) for rows, columns, _ in wave)
            report(min(1.0, done / pairs))


def _waves(
    queries: np.ndarray, others: np.ndarray, pairs: float
) -> Iterator[list[tuple[np.ndarray, np.ndarray, bool]]]:
    """Tasks of about `pairs` pairs. No two in a wave write to the same list.

    The cuts do not depend on the number of threads, so neither does the choice among ties.
    """
    side = min(math.isqrt(int(pairs)), max(256, len(queries) // (2 * _LEAST_BLOCKS)))
    blocks = _cut(queries, side)
    for turn in range(len(blocks)):  # a round-robin tournament: each pair of queries meets once
        meetings = ((k, (turn - k) % len(blocks)) for k in range(len(blocks)))
        wave = [(blocks[a], blocks[b], a != b) for a, b in meetings if a <= b]
        yield sorted(wave, key=lambda task: -len(task[0]) * len(task[1]))
    blocks = _cut(queries, min(side, len(queries) // (2 * _LEAST_BLOCKS)))
    for columns in _cut(others, int(4 * pairs) // len(blocks[0])):
        yield list(zip(blocks, itertools.repeat(columns), itertools.repeat(False)))


def _cut(items: np.ndarray, length: int) -> list[np.ndarray]:
    step = (length // LANES + 1) * LANES
    return [items[lo : lo + step] for lo in range(0, len(items), step)]
