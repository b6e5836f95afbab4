"""The time of distances, of the merge loop and of the whole call."""

from __future__ import annotations

import math
from functools import partial

import gpu_hclust as gh

from ..inputs import METHODS, Call, Task
from ..measure import best_seconds
from .base import OfLinkage, Suite, Timed

#: One for each merge loop.
LOOPS = ("single", "average", "centroid")
_fast = partial(Task, match_scipy=False)


class Distances(Timed):
    quick = (
        Task("", "blobs", 4000, 8),
        Task("", "embeddings", 2000, 384),
        Task("", "embeddings", 2000, 384, "cosine"),
        Task("", "uniform", 3000, 64, "cityblock"),
        Task("", "uniform", 1500, 64, "canberra"),
        Task("", "fingerprints", 3000, 2048, "jaccard"),
    )
    large = (Task("", "blobs", 30_000, 32), Task("", "embeddings", 20_000, 384, "cosine"))

    def prepare(self, backend: str, task: Task) -> Call:
        return partial(gh.pdist, task.rows(), task.metric, backend=backend, progress=False)


class MergeLoop(Timed, OfLinkage):
    quick = (
        *(Task(method, "blobs", 4000, 8, condensed=True) for method in LOOPS),
        Task("complete", "tied", 4000, 8, condensed=True),
    )
    large = tuple(Task(method, "blobs", 20_000, 8, condensed=True) for method in LOOPS)


class Linkage(Timed, OfLinkage):
    quick = (
        *(Task(method, "blobs", 5000, 8) for method in METHODS),
        Task("ward", "blobs", 100, 16),
        Task("ward", "blobs", 1000, 16),
        Task("average", "uniform", 4000, 64),
        Task("average", "tied", 5000, 8),
        Task("ward", "tied", 5000, 8),
        Task("average", "chain", 5000, 1),
        Task("average", "embeddings", 2500, 384, "cosine"),
        Task("ward", "embeddings", 2500, 384),
        Task("average", "fingerprints", 3000, 2048, "jaccard"),
        Task("average", "blobs", 5000, 8, weighted=True),
        Task("average", "words", 3000, 20_000, "cosine"),
    )
    large = (
        *(Task(method, "blobs", 50_000, 32) for method in METHODS),
        Task("ward", "blobs", 100_000, 8),
        Task("average", "tied", 20_000, 8),
        Task("average", "embeddings", 20_000, 384, "cosine"),
        Task("average", "words", 20_000, 100_000, "jaccard"),
    )


class AnyCorrectTree(Timed, OfLinkage):
    quick = (
        _fast("single", "uniform", 50_000, 2),
        _fast("ward", "blobs", 30_000, 2),
        _fast("ward", "blobs", 8000, 8, weighted=True),
        _fast("ward", "tied", 8000, 8),
        _fast("centroid", "blobs", 8000, 8),
        _fast("complete", "blobs", 5000, 8, dtype="float32"),
        _fast("average", "embeddings", 3000, 384, "cosine"),
    )
    large = (
        _fast("single", "uniform", 1_000_000, 2),
        _fast("ward", "blobs", 1_000_000, 2),
        _fast("ward", "blobs", 100_000, 32),
        _fast("complete", "blobs", 50_000, 32),
        _fast("ward", "embeddings", 20_000, 384),
    )


class Growth(Suite):
    """The power of n that the time follows, from a quarter of the rows to all of them."""

    quick = (Task("average", "blobs", 8000, 8), _fast("ward", "blobs", 60_000, 2))
    large = (Task("ward", "tied", 40_000, 8), _fast("single", "uniform", 1_000_000, 2))
    unit = "exponent"

    def prepare(self, backend: str, task: Task) -> Call:
        X = task.rows()
        self.quarter = task.call(backend, X[: task.n // 4])
        return task.call(backend, X)

    def track_exponent(self, backend: str, task: Task) -> float:
        return math.log(best_seconds(self.call) / best_seconds(self.quarter, 7), 4)
