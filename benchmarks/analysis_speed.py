"""Time the analysis tools beside their peers: python benchmarks/analysis_speed.py NAME..."""

from __future__ import annotations

import argparse
import io
import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import make_blobs
from sklearn.metrics import silhouette_score

import gpu_hclust as gh


def blobs(n: int, d: int = 8) -> np.ndarray:
    return make_blobs(n, d, centers=10, random_state=0)[0]


def seconds(call: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def suggest_k() -> None:
    X = blobs(10_000)
    Z = gh.linkage(X, "ward")
    ours = seconds(lambda: gh.suggest_k(Z, X), 3)
    cuts = gh.cut(Z, range(2, 21)).T
    theirs = seconds(lambda: [silhouette_score(X, labels) for labels in cuts])
    print(f"suggest_k, 10,000 x 8: {ours:.3f} s; scikit-learn's loop: {theirs:.1f} s")


def diana() -> None:
    """Needs Rscript and R's cluster package."""
    X = blobs(3000)
    ours = seconds(lambda: gh.divisive(X), 3)
    np.savetxt(rows := io.StringIO(), X)
    script = 'x <- read.table(file("stdin")); cat(system.time(cluster::diana(x))[3])'
    theirs = subprocess.check_output(["Rscript", "-e", script], input=rows.getvalue(), text=True)
    print(f"diana, 3,000 x 8: {ours:.3f} s; R: {theirs} s")


def coarse() -> None:
    model, block = gh.CoarseAgglomerative(10, random_state=0), blobs(1_000_000)
    model.fit(block[:5000])
    with tempfile.TemporaryDirectory() as folder:
        X = np.lib.format.open_memmap(Path(folder, "X.npy"), "w+", shape=(10_000_000, 8))
        for seed, rows in enumerate(np.split(X, 10)):
            rows[:] = block + 0.1 * np.random.default_rng(seed).normal(size=block.shape)
        for n in (1_000_000, 5_000_000, 10_000_000):
            print(f"CoarseAgglomerative, {n:,} x 8: {seconds(partial(model.fit, X[:n])):.1f} s")
        tracemalloc.start()
        model.fit(X)
        print(f"Allocated at the peak: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
        tracemalloc.stop()


def dendrogram() -> None:
    def draw(Z: np.ndarray) -> None:
        figure = Figure(figsize=(9, 4.5), layout="constrained")
        gh.plot.dendrogram(Z, 10, ax=figure.subplots())
        figure.savefig(io.BytesIO(), format="png")

    X = blobs(1_000_000, 2)
    draw(gh.linkage_vector(X[:200_000], "ward"))
    start = time.perf_counter()
    Z = gh.linkage_vector(X, "ward")
    built = time.perf_counter() - start
    print(f"1,000,000 x 2, ward: built in {built:.2f} s, drawn in {seconds(lambda: draw(Z)):.2f} s")


if __name__ == "__main__":
    cases = {case.__name__: case for case in (suggest_k, diana, coarse, dendrogram)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=cases)
    for name in parser.parse_args().names:
        cases[name]()
