"""What the suites share: tiers, skipping and warming up."""

from __future__ import annotations

import hashlib
import inspect
import itertools
import os
from abc import ABC, abstractmethod
from typing import Any

import gpu_hclust as gh

from ..inputs import TOY_ROWS, Call, Task
from ..measure import synchronized

TIER_VARIABLE = "GPU_HCLUST_BENCH_TIER"
BACKENDS = ["cpu", "cuda"]


def tier() -> str:
    name = os.environ.get(TIER_VARIABLE, "quick")
    if name not in ("toy", "quick", "large"):
        raise ValueError(f"{TIER_VARIABLE} must be toy, quick or large, not {name!r}.")
    return name


def skip_unless(condition: object, reason: str) -> None:
    if not condition:
        raise NotImplementedError(reason)  # how a benchmark tells asv to skip it


def require(backend: str) -> None:
    skip_unless(backend != "cuda" or backend in gh.available_backends(), "no CUDA device")


class Suite(ABC):
    """Runs each task on each backend. Large tasks are always listed, so histories line up."""

    backends = BACKENDS
    quick: tuple[Task, ...] = ()
    large: tuple[Task, ...] = ()

    param_names = ("backend", "task")
    rounds, number, warmup_time = 1, 1, 0
    #: At least, at most, and the seconds after which to stop.
    repeat = 1 if tier() == "toy" else (5, 15, 0.4)

    _ready: tuple[str, Task] | None = None

    @property
    def params(self) -> list[list[Any]]:
        return [self.backends, [*self.quick, *self.large]]

    @property
    def version(self) -> str:
        """asv drops old results when this changes. Adding a task does not change it."""
        return hashlib.sha256(inspect.getsource(self.prepare).encode()).hexdigest()

    @abstractmethod
    def prepare(self, backend: str, task: Task) -> Call:
        """Make the input, and return the call to measure."""

    def setup(self, backend: str, task: Task) -> None:
        if self._ready == (backend, task):  # asv calls this before every sample
            return
        skip_unless(task in self.quick or tier() != "quick", "in the large tier")
        require(backend)
        self.task = task._replace(n=TOY_ROWS) if tier() == "toy" else task
        try:
            self.call = synchronized(self.prepare(backend, self.task), backend)
            self.call()  # at full size, since the size decides which kernels run
        except gh.InsufficientMemoryError as error:
            raise NotImplementedError(str(error)) from error
        self._ready = backend, task

    def compile_all(self) -> None:
        """Fill the disk cache with the kernels of every task in this tier."""
        for backend, task in itertools.product(*self.params):
            try:
                self.setup(backend, task)
            except NotImplementedError:
                continue


class Timed(Suite):
    def time_call(self, backend: str, task: Task) -> None:
        self.call()


class OfLinkage(Suite):
    """Abstract until a subclass names its tasks, so that asv passes over it."""

    @property
    @abstractmethod
    def quick(self) -> tuple[Task, ...]: ...

    def prepare(self, backend: str, task: Task) -> Call:
        return task.call(backend, task.rows())
