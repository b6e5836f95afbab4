"""A checked request, and the plan for running it: what the API and the backends exchange."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ._arrays import is_sparse
from ._distance import Distance
from .kernels.formulas.methods import Method

Layout = Literal["observations", "condensed", "square"]


@dataclass(frozen=True)
class Job:
    """One call's input and options, checked but neither converted nor copied."""

    #: The caller's NumPy or CuPy array, of any real dtype and strides. Never written to.
    #: Sparse rows are a float64 CSR copy. None when only a shape is being planned for.
    data: Any
    #: Of a square matrix, only the upper triangle counts.
    layout: Layout
    n: int
    #: Columns of the observations; 0 for given distances.
    d: int
    #: None for `pdist`.
    method: Method | None
    #: None for given distances.
    distance: Distance | None
    match_scipy: bool = True
    #: Whether the caller allows a float32 matrix.
    float32: bool = False
    #: Positive, float64 and on the host: how many copies each row stands for. None means one.
    weights: np.ndarray | None = None

    @property
    def sparse(self) -> bool:
        return is_sparse(self.data)

    @property
    def pairs(self) -> int:
        return self.n * (self.n - 1) // 2


@dataclass(frozen=True)
class Plan:
    """How a job would run.

    Attributes
    ----------
    backend : str
        "cpu", "cuda" or "scipy".
    algorithm : str
        The engine within that backend.
    host_bytes, device_bytes : int
        The most memory that the run can need beyond its input, whatever the data.
    seconds : float
        A rough estimate of the run time, start-up included. It serves to rank plans.
    reason : str
        Why this plan was chosen.
    linear_memory : bool
        Whether memory grows with n rather than with n².
    """

    backend: str
    algorithm: str
    host_bytes: int
    device_bytes: int
    seconds: float
    reason: str
    linear_memory: bool = False
