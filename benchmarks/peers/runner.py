"""Measure one case: each contender in a process of its own, taking turns."""

from __future__ import annotations

import hashlib
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np

import gpu_hclust as gh
from gpu_hclust._resources import free_host_bytes

from .. import measure
from ..inputs import TOY_ROWS, Call
from ..report import duration, megabytes
from .contenders import Contender, SelfTimed

Result = dict[str, Any]

# A forked child inherits the rows and the closures. The parent must never open a GPU or compile.
_PROCESSES = multiprocessing.get_context("fork")
_SAMPLE_SECONDS = 0.05  # a shorter call is repeated for this long, and its median taken
_PROBE_ROWS = 3000
_START_SECONDS = 300  # for compiling, on top of the limit


class Effort(NamedTuple):
    repeats: int = 5
    #: A contender is not repeated once its samples add up to this many seconds.
    enough: float = 2.0
    #: The longest that one call may take, in seconds.
    limit: float = 120.0


class Skip(Exception):
    """Carries the reason."""


def run(contenders: list[Contender], X: np.ndarray, effort: Effort) -> dict[str, Result]:
    """By name: "seconds", "bytes" and "answer"; or "skipped" or "failed", with the reason."""
    results: dict[str, Result] = {each.name: {"seconds": []} for each in contenders}
    with ExitStack() as stack:
        pipes = {}
        for each in contenders:  # one at a time, so that no estimate is disturbed
            pipes[each.name] = stack.enter_context(_process(_serve, each, X, effort.limit))
            results[each.name] |= pipes[each.name](_START_SECONDS + effort.limit)
        for _ in range(effort.repeats):
            for name, result in results.items():
                if "seconds" not in result or {"skipped", "failed"} & set(result):
                    continue
                if sum(result["seconds"]) < effort.enough or not result["seconds"]:
                    _add(result, pipes[name](effort.limit))
    return results


def gpu_name() -> str | None:
    def serve(pipe: Connection) -> None:
        from ..gpu_check import card_name

        pipe.recv()
        pipe.send({"name": card_name() if "cuda" in gh.available_backends() else None})

    with _process(serve) as ask:
        return ask(_START_SECONDS).get("name")


def _add(result: Result, sample: Result) -> None:
    if "seconds" in sample:
        result["seconds"].append(sample.pop("seconds"))
        if "bytes" in sample:
            sample["bytes"] = max(sample["bytes"], result.get("bytes", 0))
    result |= sample


@contextmanager
def _process(serve: Callable[..., None], *arguments: Any) -> Iterator[Callable[[float], Result]]:
    """Yields a function that asks the process for its next message, within a time limit."""
    ours, theirs = _PROCESSES.Pipe()

    def child() -> None:
        os.setpgid(0, 0)  # so that a program that it starts ends with it
        ours.close()
        with suppress(EOFError, BrokenPipeError):  # the parent was killed
            serve(theirs, *arguments)

    def stop() -> None:
        if process.is_alive():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()
        process.join()

    def ask(seconds: float) -> Result:
        try:
            ours.send(None)
            if ours.poll(seconds + 1):  # a sample takes a little longer than its call
                return ours.recv()
        except (EOFError, ConnectionError):
            process.join()
            return {"failed": f"its process ended with status {process.exitcode}"}
        stop()
        return {"skipped": f"over {duration(seconds)}"}

    process = _PROCESSES.Process(target=child)
    process.start()
    theirs.close()
    try:
        yield ask
    finally:
        stop()
        ours.close()


def _serve(pipe: Connection, contender: Contender, X: np.ndarray, limit: float) -> None:
    gh.set_config(backend="cpu")
    pipe.recv()
    try:
        call = _warm(contender, X, limit)
        pipe.send({})
        while True:
            pipe.recv()
            pipe.send(_sample(call, contender.comparable))
    except (Skip, gh.InsufficientMemoryError) as reason:
        pipe.send({"skipped": str(reason)})
    except Exception as error:
        pipe.send({"failed": repr(error)})


def _warm(contender: Contender, X: np.ndarray, limit: float) -> Call:
    n = len(X)
    if not contender.installed():
        raise Skip("not installed")
    if (needed := contender.matrix * n**2) > free_host_bytes()[0]:
        raise Skip(f"needs {megabytes(needed)}")
    if contender.growth is None:
        call = contender.prepare(X)
        if contender.warm_up:
            call()  # at full size, since the size decides which kernels run
        return call
    contender.prepare(X[:TOY_ROWS])()
    if (rows := min(n // 10, _PROBE_ROWS)) > TOY_ROWS:
        seconds = _timed(contender.prepare(X[:rows])).seconds * (n / rows) ** contender.growth
        if seconds > limit:
            raise Skip(f"estimated {duration(seconds)}")
    return contender.prepare(X)


def _timed(call: Call) -> SelfTimed:
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    return result if isinstance(result, SelfTimed) else SelfTimed(seconds, result)


def _sample(call: Call, comparable: bool) -> Result:
    before, start = measure.reset_peak(), time.perf_counter()
    result = call()
    times, peak = [time.perf_counter() - start], measure.peak() - before
    if isinstance(result, SelfTimed):
        return {"seconds": result.seconds, "answer": answer(result.result)}
    while sum(times) < _SAMPLE_SECONDS:
        times.append(_timed(call).seconds)
    summary = answer(result) if comparable else None
    return {"seconds": float(np.median(times)), "bytes": peak, "answer": summary}


def answer(result: Any) -> Result | None:
    """Enough of a result to compare it with one from another run."""
    if not isinstance(result, np.ndarray):
        return None
    digest = hashlib.sha256(np.ascontiguousarray(result, float)).hexdigest()
    is_tree = result.ndim == 2 and result.shape[1] == 4
    values = np.sort(result[:, 2] if is_tree else result[:: 1 + len(result) // 2**22], axis=None)
    sums = [float(part.sum(dtype=float)) for part in np.array_split(values, 32)]
    return {"digest": digest, "sums": sums if result.dtype.kind == "f" else None}
