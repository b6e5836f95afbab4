"""Check and time the CUDA backend on a real GPU: `python -m benchmarks.gpu_check`.

Run it from the root of a checkout. It needs no network, and prints a table last. Its exit status
says whether the results were right; a missed speed target is shown but is no failure.
"""

from __future__ import annotations

import argparse
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.cluster import hierarchy

import gpu_hclust as gh
from gpu_hclust._inputs import linkage_job
from gpu_hclust.backends import cuda
from gpu_hclust.backends.cuda.costs import ON_MEANS, ROUNDS

from .inputs import METHODS, blobs

#: One for each merge loop.
ENGINES = ("single", "average", "centroid")
_ROOT = Path(__file__).parents[1]
_COLUMNS = 32
_RELAXED = {"match_scipy": False, "dtype": "float64", "metric_params": None, "sample_weight": None}
_TOTAL_SECONDS = 420  # no step starts later


class Sizes(NamedTuple):
    beside_scipy: int
    medium: int
    large: int
    huge: int
    #: Where n * (n - 1), and then n * (n - 1) / 2, first pass 2**31.
    offsets: tuple[int, ...]
    #: Selects from the test suite.
    tests: str


FULL = Sizes(20_000, 50_000, 100_000, 1_000_000, (46_342, 65_537), "cuda")
TOY = Sizes(30, 40, 50, 60, (33, 65), "cuda and test_aliases and manhattan")


class Row(NamedTuple):
    check: str
    #: "ok", "slow", "FAILED" or "skipped".
    verdict: str
    detail: str


def timed(call: Callable[[], np.ndarray]) -> tuple[np.ndarray, float]:
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def warm_linkage(
    X: np.ndarray, method: str, backend: str, **options: Any
) -> tuple[np.ndarray, float]:
    """From a host array to Z, after a small call has compiled what it can."""
    gh.linkage(X[:20], method, backend=backend, **options)
    runs = 2 if backend == "cuda" else 1  # a larger input may take another kernel
    call = partial(gh.linkage, X, method, backend=backend, progress=False, **options)
    return min((timed(call) for _ in range(runs)), key=lambda run: run[1])


def verdict(right: bool, fast: bool = True) -> str:
    return "FAILED" if not right else "ok" if fast else "slow"


def command(arguments: list[str], limit: float) -> tuple[str, str]:
    """In a process group of its own, so that a hung kernel ends with it."""
    with subprocess.Popen(
        arguments,
        cwd=_ROOT,
        env=os.environ | {"GPU_HCLUST_ONLY_GPU": "1"},
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        try:
            output = process.communicate(timeout=limit)[0]
        except subprocess.TimeoutExpired:
            return "FAILED", f"not finished after {limit:.0f} s"
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        print(output[-4000:])
    return verdict(process.returncode == 0), output.strip().rpartition("\n")[2][:70]


def suite(sizes: Sizes) -> tuple[str, str]:
    names = "contract", "cuda", "cuda_functions", "cuda_fast", "cuda_resources"
    tests = [f"tests/test_{name}.py" for name in names]
    return command([sys.executable, "-m", "pytest", "-qx", "-k", sizes.tests, *tests], 270)


def sanitizer(tool: str) -> tuple[str, str]:
    program = shutil.which("compute-sanitizer")
    if not program:
        return "skipped", "compute-sanitizer is not installed"
    options = ["--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"]
    return command([program, *options, sys.executable, "-m", __spec__.name, "--workload"], 90)


def workload() -> None:
    """Every kind of kernel once, on more than one block."""
    X = blobs(150, 5).round()
    for method in ENGINES:
        for y in (X, gh.pdist(X, backend="cuda")):
            assert np.array_equal(
                gh.linkage(y, method, backend="cuda"), hierarchy.linkage(y, method)
            )
    gh.pdist(X > 0, "jaccard", backend="cuda")
    # Enough rows for a few rounds before the chain takes over, half of them too far for float32.
    X = blobs(600, 5) + 1e6 * (np.arange(600) % 2)[:, None]
    for method in ("single", "ward"):
        job = linkage_job(X, method, "euclidean", **_RELAXED)
        for plan in cuda.plans(job):
            if plan.algorithm in (ROUNDS, ON_MEANS[method]):
                assert same_tree(cuda.linkage(job, plan, id), hierarchy.linkage(X, method), 1e-6)


def same_tree(Z: np.ndarray, expected: np.ndarray, rtol: float) -> bool:
    """Up to rounding, which may list two merges of nearly equal height the other way round."""
    sizes = (np.sort(tree[:, 3]) for tree in (Z, expected))
    return np.allclose(Z[:, 2], expected[:, 2], rtol=rtol, atol=0) and np.array_equal(*sizes)


def beside_scipy(n: int, method: str) -> tuple[str, str]:
    X, target = blobs(n, _COLUMNS), 30 if method == "single" else 100
    Z, seconds = warm_linkage(X, method, "cuda")
    _, on_cpu = warm_linkage(X, method, "cpu")
    expected, in_scipy = timed(lambda: hierarchy.linkage(X, method))
    ratio = in_scipy / seconds
    detail = (
        f"{seconds:.3f} s; cpu {on_cpu:.2f} s; SciPy {in_scipy:.1f} s, {ratio:.0f}x ({target}x)"
    )
    return verdict(np.array_equal(Z, expected), ratio >= target), detail


def beside_cpu(n: int, d: int, method: str, target: float | None) -> tuple[str, str]:
    X = blobs(n, d)
    Z, seconds = warm_linkage(X, method, "cuda")
    expected, on_cpu = warm_linkage(X, method, "cpu")
    memory = gh.plan(X, method, backend="cuda").device_bytes / n**2
    goal = f" ({target} s)" if target else ""
    detail = f"{seconds:.3f} s{goal}; cpu {on_cpu:.2f} s; plans {memory:.2f} n^2 device bytes"
    return verdict(np.array_equal(Z, expected), not target or seconds <= target), detail


def relaxed(n: int, d: int, method: str, target: float | None, **options: Any) -> tuple[str, str]:
    """`match_scipy=False`, beside the default engine, which other steps check."""
    X = blobs(n, d)
    Z, seconds = warm_linkage(X, method, "cuda", match_scipy=False, **options)
    plan = gh.plan(X, method, backend="cuda", match_scipy=False, **options)
    metric = options.get("metric", "euclidean")
    if method == "ward" and n > FULL.large:
        right = adds_up_to_the_variance(Z, X)
    elif options.get("dtype") == "float32":
        # Rounding to float32 decides some near ties the other way, which moves later heights.
        expected = gh.linkage(X, method, metric, backend="cuda", progress=False)
        close = np.median(np.abs(Z[:, 2] / expected[:, 2] - 1)) < 1e-3
        right = close and hierarchy.is_valid_linkage(Z)
    else:
        right = same_tree(Z, gh.linkage(X, method, metric, backend="cuda", progress=False), 1e-10)
    goal = f" ({target} s)" if target else ""
    detail = f"{seconds:.3f} s{goal}; {plan.algorithm}; plans {plan.device_bytes / 1e9:.2f} GB"
    return verdict(right, not target or seconds <= target), detail


def adds_up_to_the_variance(Z: np.ndarray, X: np.ndarray) -> bool:
    """What can be checked of a Ward tree that is too large for any other engine."""
    total = 2 * len(X) * X.var(axis=0).sum()
    return hierarchy.is_valid_linkage(Z) and np.isclose(np.square(Z[:, 2]).sum(), total, rtol=1e-9)


def beside_cuhc(n: int) -> tuple[str, str]:
    if not importlib.util.find_spec("cuhc"):
        return "skipped", "cuhc is not installed"
    import cuhc

    X = blobs(n, _COLUMNS).astype(np.float32)
    _, seconds = warm_linkage(X, "ward", "cuda", match_scipy=False)
    theirs = min(timed(lambda: cuhc.linkage(X, method="ward"))[1] for _ in range(2))
    return verdict(True, theirs >= 2 * seconds), f"{theirs:.3f} s, {theirs / seconds:.1f}x (2x)"


def relaxed_steps(sizes: Sizes) -> Iterator[tuple[str, Callable[[], tuple[str, str]]]]:
    for n, d, method, target, options in (
        (sizes.medium, _COLUMNS, "complete", 0.1, {}),
        (sizes.medium, _COLUMNS, "average", 0.1, {}),
        (sizes.offsets[-1], 4, "average", None, {}),
        (sizes.medium, _COLUMNS, "average", None, {"dtype": "float32"}),
        (sizes.medium, _COLUMNS, "average", None, {"metric": "cosine"}),
        (sizes.large, _COLUMNS, "single", None, {}),
        (sizes.large, _COLUMNS, "ward", 0.1, {}),
        (sizes.large, 384, "ward", 0.5, {}),
        (sizes.huge, _COLUMNS, "ward", 5.0, {}),
    ):
        name = " ".join(["fast", method, *options.values(), f"{n:,} x {d}"])
        yield name, partial(relaxed, n, d, method, target, **options)
    yield f"cuhc ward {sizes.large:,} x {_COLUMNS}", partial(beside_cuhc, sizes.large)


def steps(sizes: Sizes, emulated: bool) -> Iterator[tuple[str, Callable[[], tuple[str, str]]]]:
    """The most telling first, in case time runs out."""
    yield "test suite", partial(suite, sizes)
    yield from relaxed_steps(sizes)
    for n in sizes.offsets:
        for method in ENGINES:
            # At this width single linkage builds the matrix too.
            d = 64 if method == "single" else 4
            yield f"{method} {n:,} x {d}", partial(beside_cpu, n, d, method, None)
    for method in METHODS:
        target = 1.0 if method in ("centroid", "median") else 0.6
        check = partial(beside_cpu, sizes.medium, _COLUMNS, method, target)
        yield f"{method} {sizes.medium:,} x {_COLUMNS}", check
    for tool in () if emulated else ("memcheck", "racecheck"):
        yield tool, partial(sanitizer, tool)
    for method in ENGINES:
        check = partial(beside_scipy, sizes.beside_scipy, method)
        yield f"{method} {sizes.beside_scipy:,} x {_COLUMNS}", check
    for method in ("single", "ward"):
        check = partial(beside_cpu, sizes.large, _COLUMNS, method, 1.5)
        yield f"{method} {sizes.large:,} x {_COLUMNS}", check


def run(sizes: Sizes, emulated: bool) -> Iterator[Row]:
    deadline = time.monotonic() + _TOTAL_SECONDS
    for name, step in steps(sizes, emulated):
        print(f"{name} ...", flush=True)
        try:
            outcome = step() if time.monotonic() < deadline else ("skipped", "out of time")
        except gh.InsufficientMemoryError:
            outcome = "skipped", "does not fit in memory"
        except Exception as error:  # the table must still come
            outcome = "FAILED", repr(error)[:200]
        yield Row(name, *outcome)
        if name == "test suite" and outcome[1].startswith("not finished"):
            return  # a kernel that hangs would hang this process too


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--emulate", action="store_true", help="try this script at toy sizes")
    parser.add_argument("--workload", action="store_true", help="run what the sanitizer watches")
    options = parser.parse_args(arguments)
    device = nullcontext()
    if options.emulate:
        from tests.emulator import emulated_card

        device = emulated_card()
    with device:
        if cause := cuda.why_unavailable():
            print(f"The GPU check cannot run: {cause}")
            return 2
        if options.workload:
            workload()
            return 0
        # After a kernel has faulted, the card may no longer tell its name.
        title = "The emulator: its times mean nothing" if options.emulate else card_name()
        rows = list(run(TOY if options.emulate else FULL, options.emulate))
    print(f"\n{title}")
    print("Warm, transfers included; targets for an H100 in brackets. Each Z is compared.")
    for row in rows:
        print(f"{row.check:<36}{row.verdict:<9}{row.detail}")
    return int(any(row.verdict == "FAILED" for row in rows))


def card_name() -> str:
    runtime = cuda.driver.import_cupy().cuda.runtime
    return runtime.getDeviceProperties(0)["name"].decode()


if __name__ == "__main__":
    sys.exit(main())
