"""Every method and metric at several sizes, beside the fastest peer."""

from __future__ import annotations

import argparse
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import fastcluster
import numpy as np
from scipy.spatial.distance import pdist

import gpu_hclust as gh
from gpu_hclust.kernels.formulas.metrics import METRICS

from . import report
from .inputs import METHODS, Call

SIZES, WIDTHS = (100, 2000, 20_000), (1, 3, 50, 2000)
_ON_BITS = ("hamming", "dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
# Every metric shares its engine with these, so they stand for the rest at the largest size.
_STAND_INS = ("euclidean", "cosine", "jaccard")
_TRIAL_ROWS, _ENOUGH_SECONDS, _REPEATS = 60, 0.2, 15


def cases() -> Iterator[tuple[str, str]]:
    yield from ((method, "euclidean") for method in METHODS)
    yield from (("average", metric) for metric in METRICS if metric != "euclidean")


def rows(metric: str, n: int, d: int) -> np.ndarray | None:
    """Skewed columns of unequal scale, unlike those that the engines were tuned on."""
    if (d == 1 and metric in ("correlation", "jensenshannon")) or (
        metric == "mahalanobis" and d > 50
    ):
        return None  # undefined, or too few rows for the covariance
    rng = np.random.default_rng(n + d)
    if metric not in _ON_BITS:
        return rng.gamma(2, size=(n, d)) * rng.random(d)
    X = rng.random((n, d)) < 0.4
    X[:, 0] = True
    return X


def calls(X: np.ndarray, method: str, metric: str) -> list[Call]:
    """Ours, then the peers'."""
    params = {"p": 3} if metric == "minkowski" else {}
    found: list[Call] = [
        partial(gh.linkage, X, method, metric, backend="cpu", metric_params=params, progress=False),
        lambda: fastcluster.linkage(pdist(X, metric, **params), method, preserve_input=False),
    ]
    if metric == "euclidean" and method in ("single", "ward", "centroid", "median"):
        found.append(partial(fastcluster.linkage_vector, X, method))
    return found


def seconds(call: Call) -> float:
    times: list[float] = []
    while sum(times) < _ENOUGH_SECONDS and len(times) < _REPEATS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def ratio(method: str, metric: str, n: int, d: int, limit: float) -> str:
    X = rows(metric, n, d)
    if X is None or (n == SIZES[-1] and metric not in _STAND_INS):
        return ""
    trial = X[: max(_TRIAL_ROWS, n // 20)]
    if seconds(calls(trial, method, metric)[1]) * (n / len(trial)) ** 2 > limit:
        return ""
    ours, *peers = calls(X, method, metric)
    ours()  # loads the kernels
    found = min(map(seconds, peers)) / seconds(ours)
    return f"{found:.1f}" if found >= 1 else f"**{found:.2f}**"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--widths", type=int, nargs="+", default=WIDTHS)
    parser.add_argument("--limit", type=float, default=10, help="the longest that a peer may take")
    parser.add_argument("--write", nargs="?", type=Path, const=report.PAGE, metavar="PAGE")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    shapes = [(n, d) for n in options.sizes for d in options.widths]
    lines = []
    for method, metric in cases():
        lines.append([method, metric, *(ratio(method, metric, *s, options.limit) for s in shapes)])
        print(*lines[-1], flush=True)
    table = report.table(["method", "metric", *(f"{n:,} x {d:,}" for n, d in shapes)], lines)
    print(text := f"{table}\n\nMeasured on {report.machine()}")
    if options.write:
        report.rewrite(options.write, "sweep", text)


if __name__ == "__main__":
    main()
