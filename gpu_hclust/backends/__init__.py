"""The backends. Each is a module that satisfies `Backend`, imported on first use."""

from __future__ import annotations

import functools
from typing import Protocol

import numpy as np

from .._job import Job, Plan
from .._progress import Report


class Backend(Protocol):
    """Importing a backend and asking it for plans loads no compiler and opens no device."""

    def why_unavailable(self) -> str | None:
        """None if the backend can run here; else the cause and its remedy."""

    def free_device_bytes(self, job: Job) -> int:
        """Room on the device that would run the job; 0 for a host backend."""

    def plans(self, job: Job) -> list[Plan]:
        """Every way in which this backend can run the job, whether it fits or not."""

    def linkage(self, job: Job, plan: Plan, report: Report) -> np.ndarray:
        """SciPy's Z. Raises `NonFiniteDistance` on a NaN or an infinity."""

    def pdist(self, job: Job, plan: Plan, report: Report) -> np.ndarray:
        """SciPy's condensed distances, on the host, NaN and infinities included."""

    def group_sums(self, job: Job, groups: np.ndarray, report: Report) -> np.ndarray:
        """At `[g, i]`, the summed distances from row i to the other rows whose group is g."""


@functools.cache
def get(name: str) -> Backend:
    if name == "cuda":
        from . import cuda

        return cuda
    if name == "cpu":
        from . import cpu

        return cpu
    from . import scipy

    return scipy
