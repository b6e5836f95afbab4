"""Measure the least time that this CPU needs for each linkage, beside the time that we take."""

from __future__ import annotations

import argparse
import math
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

import gpu_hclust as gh
from gpu_hclust._resources import usable_cores
from gpu_hclust.backends.cpu import guided

from . import report
from .inputs import Call, Task
from .measure import best_seconds
from .peers.__main__ import add_shared_options, given_files
from .peers.cases import Case, Catalogue, with_a_matrix

_HEADER = ("case", "input", "arithmetic", "matrix", "floor", "ours", "ours ÷ floor")


class Rates(NamedTuple):
    """Per second, on all cores."""

    flops: float
    roots: float
    #: Of 64-bit words, each after an AND.
    bit_counts: float
    read_bytes: float
    written_bytes: float


def _on_all_cores(make: Callable[[], Call], amount: float) -> float:
    """The rate of calls that release the GIL and each do `amount` of work."""
    calls = [make() for _ in range(usable_cores())]
    with ThreadPoolExecutor(len(calls)) as pool:
        seconds = best_seconds(lambda: list(pool.map(lambda call: call(), calls)), 7)
    return len(calls) * amount / seconds


def measure_rates(scale: float = 1.0) -> Rates:
    import numba

    from gpu_hclust.kernels.cpu.machine import count_bits

    @numba.njit(nogil=True, error_model="numpy")
    def roots(cells: np.ndarray, out: np.ndarray, passes: int) -> None:
        for k in range(passes):
            for i in range(len(cells)):
                out[i] += math.sqrt(cells[i] + k)

    @numba.njit(nogil=True)
    def bit_counts(words: np.ndarray, passes: int) -> int:
        total = 0
        for k in range(passes):
            for i in range(len(words)):
                total += count_bits(words[i] & np.uint64(k))
        return total

    size, passes = 1024, int(1e5 * scale)  # in the first-level cache
    cells = int(2**26 * scale)  # far beyond the last
    square = np.ones((int(2000 * scale ** (1 / 3)),) * 2)
    return Rates(
        2 * len(square) ** 3 / best_seconds(partial(np.matmul, square, square + 1, square + 2), 5),
        _on_all_cores(lambda: partial(roots, np.ones(size), np.ones(size), passes), size * passes),
        _on_all_cores(lambda: partial(bit_counts, np.ones(size, np.uint64), passes), size * passes),
        _on_all_cores(lambda: np.ones(cells).max, 8 * cells),
        _on_all_cores(lambda: partial(np.ones(cells).fill, 2.0), 8 * cells),
    )


def arithmetic_seconds(task: Task, X: np.ndarray, rates: Rates) -> float:
    """Each distance once."""
    from gpu_hclust.kernels.formulas.grid import on_exact_grid

    pairs, d = math.comb(len(X), 2), X.shape[1]
    if task.condensed:
        return 0.0
    if task.metric == "jaccard":
        return pairs * math.ceil(d / 64) / rates.bit_counts
    if task.metric == "cosine":
        return pairs * 2 * d / rates.flops
    # Where nothing rounds, a dot product gives SciPy's bits. Roots have a unit of their own.
    flops = 2 if on_exact_grid(X) else 3
    return pairs * max(flops * d / rates.flops, 1 / rates.roots)


def matrix_seconds(task: Task, X: np.ndarray, rates: Rates) -> float:
    """Each distance written once and read once, if the engine keeps any."""
    size = 8 * math.comb(len(X), 2)
    if task.condensed:
        return size / rates.read_bytes
    plan = gh.plan(X, task.method, task.metric, backend="cpu")
    # A guided plan only reserves its matrix, for data that is mostly ties.
    if plan.linear_memory or plan.algorithm in guided.ALGORITHMS:
        return 0.0
    return size / rates.written_bytes + size / rates.read_bytes


def _row(case: Case, rates: Rates) -> tuple[float, list[str]]:
    task, X = case.task, case.rows()
    ours = best_seconds(task.call("cpu", X))
    parts = arithmetic_seconds(task, X, rates), matrix_seconds(task, X, rates)
    times = [report.duration(seconds) if seconds else "" for seconds in (*parts, sum(parts), ours)]
    ratio = ours / sum(parts)
    return ratio, [task.options(), case.source, *times, f"{report.rounded(ratio)}x"]


def _describe(rates: Rates) -> str:
    flops, roots, counts, read, written = (report.rounded(rate / 1e9) for rate in rates)
    return (
        f"Peak rates, in 10⁹ a second: {flops} float64 operations, {roots} square roots, {counts} "
        f"bit counts of a word, {read} bytes read, {written} bytes written.\n"
        f"Measured on {report.machine()}"
    )


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.floor", description=__doc__)
    add_shared_options(parser)
    options = parser.parse_args(arguments)
    try:
        cases = with_a_matrix(Catalogue(given_files(options), options.toy))
        # On small inputs the time goes into the call, not into the distances.
        cases = [case for case in cases if case.task.n > 1000 and options.cases.search(case.name)]
        cases = [case for case in cases if case.task.method != "single"]  # it skips most pairs
        rates = measure_rates(1e-3 if options.toy else 1.0)
        rows = [row for _, row in sorted((_row(case, rates) for case in cases), reverse=True)]
        print(text := f"{report.table(_HEADER, rows)}\n\n{_describe(rates)}")
        if options.write:
            report.rewrite(options.write, "floor", text)
    except (OSError, ValueError) as error:
        parser.exit(2, f"error: {error}\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
