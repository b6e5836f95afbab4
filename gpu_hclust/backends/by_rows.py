"""A pass over the distances one row at a time, in NumPy, for when no kernel can or need run."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._arrays import host_floats
from .._job import Job
from .._progress import Report


def group_sums(job: Job, groups: np.ndarray, report: Report) -> np.ndarray:
    sums = np.zeros((groups.max() + 1, job.n))
    with np.errstate(all="ignore"):
        for i, row in enumerate(_upper_rows(job)):
            sums[groups[i], i + 1 :] += row
            sums[:, i] += np.bincount(groups[i + 1 :], row, len(sums))
            report(1 - (1 - i / job.n) ** 2)
    return sums


def _upper_rows(job: Job) -> Iterator[np.ndarray]:
    if job.distance:
        yield from job.distance.scipy_rows(job.data)
        return
    start = 0
    for i in range(job.n - 1):
        end = start + job.n - 1 - i
        yield host_floats(job.data[i, i + 1 :] if job.layout == "square" else job.data[start:end])
        start = end
