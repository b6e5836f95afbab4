"""The libraries in the comparison. Each is imported only in the process that times it."""

from __future__ import annotations

import importlib
import io
import shutil
import subprocess
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from scipy.cluster import hierarchy

import gpu_hclust as gh

from .. import tools
from ..inputs import Call, Task
from ..measure import synchronized

OURS, OURS_ON_GPU, SCIPY, SKLEARN = "gpu_hclust", "gpu_hclust cuda", "SciPy", "scikit-learn"
FASTCLUSTER, VECTOR, MST = "fastcluster", "fastcluster vector", "quitefastmst"
_FOUR_METHODS = ("single", "complete", "average", "ward")


class Contender(NamedTuple):
    name: str
    #: Takes the rows, and returns the call to time.
    prepare: Callable[[np.ndarray], Call]
    #: The power of n that its time follows. None for our calls, which are never estimated.
    growth: float | None = None
    #: Its memory, in bytes per n².
    matrix: float = 0
    #: A module that it needs, or a program.
    needs: str = "gpu_hclust"
    gpu: bool = False
    #: Whether its result answers the same question as the others'.
    comparable: bool = True
    warm_up: bool = True

    def installed(self) -> bool:
        return bool(find_spec(self.needs) or shutil.which(self.needs))


class SelfTimed(NamedTuple):
    """What a call returns when it ran in another process, whose start must not count."""

    seconds: float
    result: Any = None


def for_linkage(task: Task) -> dict[str, Contender]:
    """Everyone who can run the task."""

    def linkage(module: str, function: str = "linkage") -> Callable[[np.ndarray], Call]:
        return lambda X: partial(
            getattr(importlib.import_module(module), function),
            task.argument(X),
            task.method,
            task.metric,
        )

    def on_gpu(X: np.ndarray) -> Call:
        return synchronized(task.call("cuda", X), "cuda")

    rows, method = not task.condensed, task.method
    matrix, euclidean = 4 if method == "single" else 8, rows and task.metric == "euclidean"
    vector = linkage("fastcluster", "linkage_vector")
    able = {
        Contender(OURS, partial(task.call, "cpu")): True,
        Contender(OURS_ON_GPU, on_gpu, gpu=True): True,
        Contender(SCIPY, linkage("scipy.cluster.hierarchy"), 2, matrix + 0.5): True,
        Contender(
            SKLEARN, partial(_sklearn_heights, task), 2, 8.5 * (method != "single"), "sklearn"
        ): rows and method in _FOUR_METHODS,
        Contender(FASTCLUSTER, linkage("fastcluster"), 2, 8 - 4 * rows, "fastcluster"): True,
        Contender(VECTOR, vector, 2, 0, "fastcluster"): rows
        and method in ("single", "ward", "centroid", "median"),
        Contender(MST, _spanning_heights, 1, 0, "quitefastmst"): euclidean and method == "single",
        Contender("cuhc", linkage("cuhc"), 1, 0, "cuhc", True): rows and method in _FOUR_METHODS,
        Contender("cuML", _cuml, 1, 0, "cuml", True, False): euclidean and method == "single",
    }
    return {contender.name: contender for contender, can in able.items() if can}


def sklearn_labels(X: np.ndarray, **parameters: Any) -> Call:
    return tools.agglomerative(X, importlib.import_module("sklearn.cluster"), **parameters)


def _sklearn_heights(task: Task, X: np.ndarray) -> Call:
    from sklearn.cluster import AgglomerativeClustering

    model = AgglomerativeClustering(linkage=task.method, metric=task.metric, compute_distances=True)
    return lambda: model.fit(X).distances_


def _spanning_heights(X: np.ndarray) -> Call:
    from quitefastmst import mst_euclid

    return lambda: mst_euclid(X)[0]


def _cuml(X: np.ndarray) -> Call:
    from cuml.cluster import AgglomerativeClustering

    # Its default, a graph of nearest neighbours, is approximate.
    model = AgglomerativeClustering(connectivity="pairwise")
    return partial(model.fit, X.astype(np.float32))


def scipy_leaf_order(X: np.ndarray) -> Call:
    return partial(hierarchy.optimal_leaf_ordering, tools.tree(X), X)


def scipy_loop(X: np.ndarray) -> Call:
    return lambda: np.concatenate([hierarchy.linkage(part, "ward") for part in tools.thousands(X)])


def silhouette_loop(X: np.ndarray) -> Call:
    from sklearn.metrics import silhouette_score

    cuts = gh.cut(tools.tree(X), tools.KS).T
    return lambda: np.array([silhouette_score(X, labels) for labels in cuts])


def r_diana(X: np.ndarray) -> Call:
    np.savetxt(rows := io.StringIO(), X)
    script = (
        'library(cluster); x <- as.matrix(read.table(file("stdin"))); '
        'cat(sprintf("%.17g", c(system.time(tree <- diana(x))[3], tree$height)))'
    )

    def call() -> SelfTimed:
        output = subprocess.check_output(["Rscript", "-e", script], input=rows.getvalue().encode())
        seconds, *heights = map(float, output.split())
        return SelfTimed(max(seconds, 1e-3), np.array(heights))  # R counts in milliseconds

    return call
