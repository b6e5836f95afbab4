"""Many independent trees, side by side."""

from __future__ import annotations

import importlib
import math
import numbers
import threading
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

import numpy as np

from ._config import MOST_THREADS, Config, config_context, get_config
from ._distance import MetricLike
from ._linkage import linkage, plan
from ._progress import Progress, ProgressLike
from ._resources import free_host_bytes
from .backends.cpu.workers import thread_limit

# Work is counted in pairs of rows, a few nanoseconds each.
_LEAST_WORK, _SMALL_WORK, _BRIEF_WORK = 4_000, 20_000, 100_000
_WORK_PER_BATCH = 400_000  # hides joblib's cost per task
_WORK_WORTH_THREADS = 8_000_000  # joblib looks for results only every 10 ms
_WORK_THAT_ALWAYS_FITS = 2_000_000
_WORK_WORTH_COMPILING = 20_000_000  # takes SciPy as long as numba takes to start

#: The calls that were interrupted or have failed, while their threads may still be running.
_abandoned: set[uuid.UUID] = set()


class _Item(NamedTuple):
    key: Any
    y: Any
    weights: Any
    work: int


@overload
def linkage_many(
    inputs: Mapping[Any, Any], method: str = ..., metric: MetricLike = ..., **options: Any
) -> dict[Any, np.ndarray]: ...
@overload
def linkage_many(
    inputs: Iterable[Any], method: str = ..., metric: MetricLike = ..., **options: Any
) -> list[np.ndarray]: ...
def linkage_many(
    inputs: Any,
    method: str = "single",
    metric: MetricLike = "euclidean",
    *,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    progress: ProgressLike = None,
    **options: Any,
) -> Any:
    """Run `linkage` on each of many inputs, through joblib.

    Threads serve by default, and a Dask cluster under ``joblib.parallel_config(backend="dask")``.
    The caller's settings reach every worker. An error names the input that failed.

    Parameters
    ----------
    inputs : iterable or mapping
        Each is a `y` of `linkage`. A generator is read only as workers become free.
    method, metric, **options
        As in `linkage`, and the same for all inputs.
    sample_weight : iterable or mapping, optional
        Like `inputs`: the weights of each input's rows, or None for it.
    n_jobs : int, optional
        How many trees to build at once. By default one per thread, or per slot of the cluster.
    progress : bool or callable, optional
        As in `linkage`, counting finished inputs.

    Returns
    -------
    list or dict of ndarray
        Each input's Z: in order, or under its key.

    Examples
    --------
    >>> trees = linkage_many({"north": [[0], [1]], "south": [[0], [2], [7]]})
    >>> trees["south"][:, 2]
    array([2., 5.])
    """
    if not isinstance(inputs, Iterable) or not isinstance(sample_weight, Iterable | None):
        raise TypeError("inputs, and sample_weight if given, must hold one entry for each tree.")
    count = len(inputs) if isinstance(inputs, Sized) else None
    n_jobs, config = _share_out(n_jobs, inputs)
    call = _Call(uuid.uuid4(), config, count or 1, {"method": method, "metric": metric, **options})
    batches = _batches(_items(inputs, sample_weight))
    found: dict[Any, np.ndarray] = {}
    with Progress(progress, f"{method} linkage") as report:
        try:
            for trees in _results(call, batches, n_jobs):
                found.update(trees)
                report(len(found) / count if count else 0.0)
        except BaseException:
            _abandoned.add(call.token)
            raise
    return found if isinstance(inputs, Mapping) else list(found.values())


def _results(call: _Call, batches: Iterator[list[_Item]], n_jobs: int) -> Iterator[dict]:
    import joblib

    if n_jobs == 1:  # joblib would do the same, after a set-up that outlasts a small tree
        return map(call.run, batches)
    tasks = map(joblib.delayed(call.run), batches)
    return joblib.Parallel(n_jobs, prefer="threads", return_as="generator")(tasks)


def _share_out(n_jobs: int | None, inputs: Any) -> tuple[int, Config]:
    """The number of workers, and the settings of each."""
    from joblib.parallel import ThreadingBackend, get_active_backend

    pool, config = get_active_backend(prefer="threads")[0], get_config()
    local = isinstance(pool, ThreadingBackend)
    if n_jobs is None:
        n_jobs = min(thread_limit(), _useful_threads(inputs)) if local else -1
    elif (
        not isinstance(n_jobs, numbers.Integral) or not n_jobs or (local and n_jobs > MOST_THREADS)
    ):
        raise ValueError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}.")
    if local or config["threads"] is None:
        config["threads"] = max(1, thread_limit() // pool.effective_n_jobs(n_jobs))
    return n_jobs, config


def _useful_threads(inputs: Any) -> int:
    """Threads only slow down small trees, whose time goes to the interpreter."""
    if not isinstance(inputs, list | tuple | dict | np.ndarray):  # reading others may be costly
        return max(1, len(inputs)) if isinstance(inputs, Sized) else thread_limit()
    sizes = map(_work, inputs.values() if isinstance(inputs, dict) else inputs)
    large = [size for size in sizes if size > _SMALL_WORK]
    return len(large) if sum(large) > _WORK_WORTH_THREADS else 1


@dataclass(frozen=True)
class _Call:
    """What a worker needs to know, wherever it runs."""

    token: uuid.UUID
    config: Config
    count: int
    options: dict[str, Any]

    def run(self, batch: list[_Item]) -> dict[Any, np.ndarray]:
        self._stop_if_abandoned(0.0)
        with config_context(**self.config):
            if self.count * batch[0].work > _WORK_WORTH_COMPILING:
                # The planner sees one input at a time. Once numba has started, it will choose it.
                importlib.import_module(".kernels.cpu.jit", __package__)
            return {item.key: self._tree(item) for item in batch}

    def _tree(self, item: _Item) -> np.ndarray:
        try:
            if item.work <= _BRIEF_WORK and self._is_plain:
                # It needs no turn and no watching, which leaves `linkage` its shortest way.
                return linkage(item.y, sample_weight=item.weights, progress=False, **self.options)
            options = self.options | {"sample_weight": item.weights}
            with _turnstile.admit(self._bytes(item.y, options), self.config["memory_limit"]):
                self._stop_if_abandoned(0.0)
                return linkage(item.y, progress=self._stop_if_abandoned, **options)
        except Exception as error:
            if error.args == (str(error),):
                error.args = (f"inputs[{item.key!r}]: {error}",)
            else:
                error.add_note(f"It was raised for inputs[{item.key!r}].")
            raise

    @property
    def _is_plain(self) -> bool:
        return self.config["memory_limit"] is None and isinstance(self.options["metric"], str)

    def _bytes(self, y: Any, options: dict[str, Any]) -> int:
        if self.config["memory_limit"] is None and _work(y) <= _WORK_THAT_ALWAYS_FITS:
            return 0
        y = list(y) if isinstance(y, tuple) else y  # to `plan`, a tuple of integers is a shape
        return plan(y, **{k: v for k, v in options.items() if k != "optimal_ordering"}).host_bytes

    def _stop_if_abandoned(self, done: float) -> None:
        """Ctrl-C reaches only the main thread."""
        if self.token in _abandoned:
            raise InterruptedError


class _Turnstile:
    """Trees that fit in memory one by one, but not together, take turns."""

    def __init__(self) -> None:
        self._changed, self._taken = threading.Condition(), 0

    @contextmanager
    def admit(self, needed: int, limit: int | None) -> Iterator[None]:
        def fits() -> bool:
            room = min(limit or math.inf, free_host_bytes()[0])
            return self._taken + needed <= room

        with self._changed:
            self._changed.wait_for(lambda: not needed or not self._taken or fits())
            self._taken += needed
        try:
            yield
        finally:
            with self._changed:
                self._taken -= needed
                self._changed.notify_all()


_turnstile = _Turnstile()


def _items(inputs: Any, weights: Any) -> Iterator[_Item]:
    if isinstance(inputs, Mapping):
        if weights is not None and not all(key in weights for key in inputs):
            raise ValueError("sample_weight must have an entry, or None, for each key of inputs.")
        return (_item(k, y, None if weights is None else weights[k]) for k, y in inputs.items())
    if weights is None:
        return (_item(k, y, None) for k, y in enumerate(inputs))
    weights = list(weights)
    if isinstance(inputs, Sized) and len(weights) != len(inputs):
        raise ValueError(f"There are {len(inputs)} inputs, but weights for {len(weights)}.")
    return (_item(k, y, w) for k, (y, w) in enumerate(zip(inputs, weights, strict=True)))


def _item(key: Any, y: Any, weights: Any) -> _Item:
    return _Item(key, y, weights, _work(y))


def _batches(items: Iterator[_Item]) -> Iterator[list[_Item]]:
    batch, work = [], 0
    for item in items:
        batch.append(item)
        work += max(item.work, _LEAST_WORK)
        if work >= _WORK_PER_BATCH:
            yield batch
            batch, work = [], 0
    if batch:
        yield batch


def _work(y: Any) -> int:
    """A rough size for any input. `linkage` judges whether it is valid."""
    shape: tuple[int, ...] = getattr(y, "shape", ())
    if isinstance(y, list | tuple) and y:
        shape = (len(y), len(y[0])) if isinstance(y[0], list | tuple) else (len(y), *np.shape(y[0]))
    if len(shape) != 2:
        return math.prod(shape)
    return shape[0] ** 2 * (100 + shape[1]) // 200
