"""The threads of one call.

They belong to the call, not to the process, so a fork or a concurrent caller finds no shared
pool in a bad state. Kernels release the GIL.
"""

from __future__ import annotations

import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from ..._config import setting
from ..._resources import usable_cores

T = TypeVar("T")

#: How long compiled code runs before Python gets a chance to notice Ctrl-C.
SLICE_SECONDS = 0.05

_running: set[Workers] = set()
_cores = functools.cache(usable_cores)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_running.clear)


def thread_limit() -> int:
    return setting("threads") or _cores()


class Workers:
    """A context manager. Threads start only once there is work for them."""

    def __init__(self) -> None:
        self.limit = thread_limit()
        self._caller = threading.get_ident()
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Workers:
        _running.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        _running.discard(self)
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def is_caller(self) -> bool:
        return threading.get_ident() == self._caller

    @property
    def share(self) -> int:
        """The threads to use now, the caller's included. Concurrent calls split the cores."""
        others = len(_running) - 1
        return max(1, min(self.limit, _cores() // (others + 1))) if others > 0 else self.limit

    def _start(self, helper: Callable[[int], object], count: int) -> list[Future[object]]:
        """Start `helper(1)` to `helper(count)`."""
        # A submit that fails may still run, so the futures are made here.
        futures: list[Future[object]] = [Future() for _ in range(count)]
        # Where no thread can start, under ulimit say, the caller does all the work.
        with suppress(RuntimeError):
            for k, future in enumerate(futures, 1):
                self._pool = self._pool or ThreadPoolExecutor(self.limit - 1, "gpu_hclust")
                self._pool.submit(_fulfil, future, helper, k)
        return futures

    def lead(
        self,
        advance: Callable[[int], object],
        steps: int,
        serve: Callable[[int], object],
        posts: Any,
        parts: int,
    ) -> None:
        """Run `advance(steps)` while other threads `serve` parts 1 and up; see `crew`."""
        from ...kernels.cpu import crew

        # Compile both sides first, so that no thread spins while another compiles.
        advance(0)
        serve(1)
        try:
            crew.summon(posts)
            self._start(serve, parts - 1)
            advance(steps)
        finally:
            # A helper holds no part by now, so one that is slow to leave is not waited for.
            crew.dismiss(posts)

    def each(
        self, work: Callable[[T], object], items: Iterable[T], then: Callable[[T], Any] = id
    ) -> None:
        """Apply `work` to every item, in any order; `then` follows the caller's own items."""
        queue = iter(items)
        first = list(itertools.islice(queue, 2))
        if len(first) < 2 or self.limit == 1:
            for item in itertools.chain(first, queue):
                work(item)
                then(item)
            return
        queue, lock, stopped = itertools.chain(first, queue), threading.Lock(), threading.Event()

        def drain(worker: int) -> None:
            while not stopped.is_set():
                with lock:
                    taken = list(itertools.islice(queue, 1))
                if not taken:
                    return
                work(taken[0])
                if worker == 0:
                    then(taken[0])

        try:
            futures = self._start(drain, self.share - 1)
            drain(0)
        finally:
            stopped.set()
        for future in futures:
            if not future.cancel():
                future.result()


def _fulfil(future: Future[object], helper: Callable[[int], object], k: int) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(helper(k))
        except BaseException as error:
            future.set_exception(error)
