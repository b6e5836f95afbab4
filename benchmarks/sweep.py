"""`linkage`, `linkage_vector` and `pdist` for every method and metric, beside the fastest peer."""

from __future__ import annotations

import argparse
import gc
import itertools
import math
import re
import time
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import fastcluster
import numpy as np
from quitefastmst import mst_euclid
from scipy.spatial.distance import pdist

import gpu_hclust as gh
from gpu_hclust.kernels.formulas.metrics import METRICS

from . import measure, report
from .inputs import METHODS, Call
from .peers.contenders import SelfTimed

SIZES, WIDTHS = (100, 2000, 20_000), (1, 3, 50, 2000)
#: In place of a width: the input is the condensed distances of rows with 4 columns.
GIVEN = 0

_ON_BITS = ("hamming", "dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
_ON_MEANS = ("single", "ward", "centroid", "median")
_ENOUGH_SECONDS, _REPEATS = 0.15, 25
_TRIAL_ROWS, _TRIAL_SHARE, _TRIAL_TERMS = 100, 10, 10**9
_MOST_SECONDS = {"linkage": 40, "linkage_vector": 40, "pdist": 10}
_GROWN_WIDTH, _LEAST_BYTES = 3, 1e6


class Case(NamedTuple):
    function: str
    method: str
    metric: str

    @property
    def main(self) -> bool:
        """A method's row. The many metrics' rows get less time."""
        return self.function != "pdist" and self.metric == "euclidean"


def cases() -> Iterator[Case]:
    yield from (Case("linkage", method, "euclidean") for method in METHODS)
    yield from (Case("linkage_vector", method, "euclidean") for method in _ON_MEANS)
    yield from (Case("linkage", "average", metric) for metric in METRICS if metric != "euclidean")
    yield from (Case("pdist", "", metric) for metric in METRICS)


def rows(metric: str, n: int, d: int) -> np.ndarray:
    """Skewed columns of unequal scale, unlike those that the engines were tuned on."""
    rng = np.random.default_rng(n + d)
    if metric not in _ON_BITS:
        return rng.gamma(2, size=(n, d)) * rng.random(d)
    X = rng.random((n, d)) < 0.4
    X[:, 0] = True
    return X


def calls(case: Case, n: int, d: int) -> list[Call]:
    """Ours, then the peers'."""
    function, method, metric = case
    X = pdist(rows(metric, n, 4)) if d == GIVEN else rows(metric, n, d)
    params = {"p": 3} if metric == "minkowski" else {}
    distances = partial(pdist, X, metric, **params)
    if function == "pdist":
        return [partial(gh.pdist, X, metric, backend="cpu", progress=False, **params), distances]
    options = {"backend": "cpu", "metric_params": params, "progress": False}
    found = [partial(getattr(gh, function), X, method, metric, **options)]
    if d == GIVEN:
        return [*found, partial(fastcluster.linkage, X, method)]
    found.append(lambda: fastcluster.linkage(distances(), method, preserve_input=False))
    if metric == "euclidean" and method in _ON_MEANS:
        found.append(partial(fastcluster.linkage_vector, X, method))
    if metric == "euclidean" and method == "single" and d > 1:
        found.append(partial(mst_euclid, X))
    return found


def seconds(calls: Sequence[Call]) -> list[float]:
    """Each call's median time. They take turns, so that a busy spell slows all alike."""
    times: list[list[float]] = [[] for _ in calls]
    spent = [0.0] * len(calls)
    for _, (k, call) in itertools.product(range(_REPEATS), enumerate(calls)):
        if spent[k] < _ENOUGH_SECONDS:
            gc.disable()  # as timeit does: one call would pay for the garbage of all
            start = time.perf_counter()
            result = call()
            elapsed = time.perf_counter() - start
            gc.enable()
            times[k].append(result.seconds if isinstance(result, SelfTimed) else elapsed)
            spent[k] += elapsed
            del result
    return [float(np.median(taken)) for taken in times]


def ratio(value: float, mark: str = "") -> str:
    text = f"{mark}{value:,.0f}" if value >= 10 else f"{mark}{value:.1f}"
    return text if value >= 1 else f"**{mark}{value:.2f}**"


def cell(case: Case, n: int, d: int, limit: float) -> str:
    """A trial on fewer rows tells which calls there is time for."""
    undefined = d == 1 and case.metric in ("correlation", "jensenshannon")
    few = min(n, max(_TRIAL_ROWS, n // _TRIAL_SHARE))
    if undefined or (case.metric == "mahalanobis" and d >= few):
        return "-"
    if not case.main:
        few, limit = min(few, math.isqrt(_TRIAL_TERMS // d)), limit / 4
    trial = calls(case, few, d)
    trial[0]()  # loads the kernels
    mine, *others = np.multiply(seconds(trial), (n / few) ** 2)
    if mine > _MOST_SECONDS[case.function]:
        return "-"
    ours, *peers = calls(case, n, d)
    if mine < 1:
        ours()
    if min(others) > limit:
        return ratio(min(others) / seconds([ours])[0], "~")
    quick = [peer for peer, took in zip(peers, others, strict=True) if took <= limit]
    mine, *others = seconds([ours, *quick])
    return ratio(min(others) / mine)


def growth(case: Case, n: int) -> list[str]:
    """Our time and peak memory at n rows, over those at a tenth of them."""
    found = []
    for size in (n, n // 10):
        call = calls(case, size, _GROWN_WIDTH)[0]
        call()
        found.append((seconds([call])[0], max(measure.host_bytes(call), _LEAST_BYTES)))
    return [f"{factor:.0f}" for factor in np.divide(*found)]


def line(case: Case, sizes: Sequence[int], widths: Sequence[int], limit: float) -> list[str]:
    main = case.main
    kinds = [*widths, *[GIVEN] * (main and case.function == "linkage")]
    cells = [" / ".join(cell(case, n, d, limit) for d in kinds) for n in sizes]
    grown = growth(case, max(sizes)) if main else ["", ""]
    return [case.function, case.method if main else case.metric, *cells, *grown]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", metavar="NAME", help="a pattern that picks rows")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--widths", type=int, nargs="+", default=WIDTHS)
    parser.add_argument("--limit", type=float, default=8, help="the longest that a peer may take")
    parser.add_argument("--write", nargs="?", type=Path, const=report.PAGE, metavar="PAGE")
    options = parser.parse_args()
    chosen = [case for case in cases() if re.search(options.k, " ".join(case))]
    if not chosen or (options.k and options.write):
        parser.error("-k must match some function, method or metric, and does not go with --write")
    warnings.simplefilter("ignore")
    lines = []
    for case in chosen:
        lines.append(line(case, options.sizes, options.widths, options.limit))
        print(*lines[-1], sep=" | ", flush=True)
    sizes = (f"{n:,} rows" for n in options.sizes)
    header = ["call", "method or metric", *sizes, "time at 10 n", "memory at 10 n"]
    print(text := f"{report.table(header, lines)}\n\nMeasured on {report.machine()}")
    if options.write:
        report.rewrite(options.write, "sweep", text)


if __name__ == "__main__":
    main()
