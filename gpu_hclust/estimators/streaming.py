"""Passes over more rows than fit in memory: block by block here, or chunk by chunk on Dask."""

from __future__ import annotations

import functools
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._config import config_context
from .._distance import MetricLike
from .._progress import Progress
from ..analysis._distances import distance_job
from ..kernels.cpu.layout import padded
from .assignment import by_blocks

_CELLS_PER_BLOCK = 1 << 20


def is_dask(X: Any) -> bool:
    dask = sys.modules.get("dask.array")
    return dask is not None and isinstance(X, dask.Array)


def sample_rows(X: Any, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` different rows as float64, read in file order."""
    rows = np.sort(rng.choice(len(X), count, replace=False))
    sample = np.asarray(X[rows], dtype=np.float64)
    _check_finite(sample, rows)
    return sample


def looked_up(table: np.ndarray, indices: Any) -> Any:
    """`table[indices]`, lazily for a Dask array."""
    if is_dask(indices):
        return indices.map_blocks(functools.partial(np.take, table), dtype=table.dtype)
    return table[indices]


@dataclass(frozen=True)
class Search:
    """Finds each row's nearest representative, the first of them on a tie."""

    representatives: np.ndarray
    metric: MetricLike
    params: Mapping[str, Any]

    def __call__(self, X: Any) -> Any:
        """Lazy for a Dask array."""
        if is_dask(X):
            meta = np.empty(0, np.int32)
            return X.rechunk({1: -1}).map_blocks(self._of_chunk, drop_axis=1, meta=meta)
        with Progress(None, "nearest representatives") as report:
            return self._of_rows(X, 0, report)

    def counted(self, X: Any) -> tuple[Any, np.ndarray]:
        """The result, which Dask then keeps on its workers, and each representative's rows."""
        found, count = self(X), len(self.representatives)
        if is_dask(found):
            found = found.persist()
        return found, np.asarray(np.bincount(found, minlength=count))

    def _of_chunk(self, chunk: np.ndarray, block_info: Any = None) -> np.ndarray:
        with config_context(threads=1):  # Dask has a task on every core already
            return self._of_rows(chunk, block_info[0]["array-location"][0][0], float)

    def _of_rows(self, X: np.ndarray, offset: int, report: Any) -> np.ndarray:
        found = np.empty(len(X), np.int32)
        step = max(len(self.representatives), _CELLS_PER_BLOCK // X.shape[1])
        for start in range(0, len(X), step):
            block, first = X[start : start + step], offset + start
            _check_finite(block, range(first, first + len(block)))
            found[start : start + step] = nearest = self._of_block(block)
            if nearest.min() < 0:
                raise ValueError(
                    f"Row {first + nearest.argmin()} has no finite distance to a representative."
                )
            report((start + len(block)) / len(X))
        return found

    def _of_block(self, block: np.ndarray) -> np.ndarray:
        from ..backends.cpu import passes

        count = len(self.representatives)
        rows = np.concatenate([self.representatives[np.arange(padded(count)) % count], block])
        # Roots change no order, and would take most of the time.
        metric = "sqeuclidean" if self.metric == "euclidean" else self.metric
        job = distance_job(rows, metric, self.params)
        assert job.distance
        if job.distance.formula:
            return passes.nearest(job, count)
        from scipy.spatial.distance import cdist

        between = functools.partial(cdist, metric=job.distance.spec, **self.params)
        return by_blocks(block, count, lambda part: between(part, self.representatives))


def _check_finite(rows: np.ndarray, numbers: Any) -> None:
    finite = np.isfinite(rows)
    if not finite.all():
        raise ValueError(f"Row {numbers[finite.all(axis=1).argmin()]} of X holds NaN or inf.")
