"""What `sweep_tools` times: each public call but `linkage`, and what a user would run instead."""

from __future__ import annotations

import io
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import fastcluster
import numpy as np
import seaborn
from matplotlib import pyplot
from scipy.cluster import hierarchy as scipy
from scipy.spatial import distance
from sklearn import cluster, metrics, neighbors

import gpu_hclust as gh

from . import sweep, tools
from .inputs import Call
from .peers.contenders import r_diana

TREES = ("ward", "single")
_K, _KS, _TREE_COLUMNS, _TIPS = 10, list(tools.KS), 10, 40
_SCRIPT = """
import sys, fastcluster, pandas
from scipy.cluster.hierarchy import fcluster
X = pandas.read_csv(sys.argv[1]).to_numpy()
Z = (fastcluster.linkage_vector if X.shape[1] < 10 else fastcluster.linkage)(X, "ward")
pandas.Series(fcluster(Z, 10, "maxclust")).to_csv(sys.argv[2])
"""


class Case(NamedTuple):
    name: str
    peer: str
    #: Takes rows, or a tree and its rows. Returns our call, then those of the peers.
    calls: Callable[..., list[Call]]
    #: The powers of n that the job's time and memory must follow.
    time: int
    memory: int
    on_trees: bool = False
    #: False where fixed costs are so large that a time cannot be scaled to more rows.
    scales: bool = True

    @property
    def rivalled(self) -> bool:
        return bool(shutil.which("Rscript")) if self.peer == "R" else self.peer != "none"

    def prepare(self, n: int, kind: Any) -> list[Call]:
        """`kind` is a method of `TREES`, or a number of columns."""
        return self.calls(*_tree(n, kind)) if self.on_trees else self.calls(_rows(n, kind))


def _rows(n: int, d: int) -> np.ndarray:
    return sweep.rows("euclidean", n, d)


@cache
def _tree(n: int, method: str) -> tuple[np.ndarray, np.ndarray]:
    X = _rows(n, _TREE_COLUMNS)
    return gh.linkage(X, method, match_scipy=False, progress=False), X


def _fastest_tree(X: np.ndarray, method: str) -> np.ndarray:
    on_rows = method == "single" or (method == "ward" and X.shape[1] < 10)
    return (fastcluster.linkage_vector if on_rows else fastcluster.linkage)(X, method)


def _drop_in(name: str, *arguments: Any, **options: Any) -> list[Call]:
    return [partial(getattr(m, name), *arguments, **options) for m in (gh.hierarchy, scipy)]


def _cut(Z: np.ndarray, _: Any) -> list[Call]:
    return [partial(gh.cut, Z, _K), partial(scipy.fcluster, Z, _K, "maxclust")]


def _cut_at_height(Z: np.ndarray, _: Any) -> list[Call]:
    height = Z[-_K, 2]
    return [partial(gh.cut, Z, height=height), partial(scipy.fcluster, Z, height, "distance")]


def _newick(Z: np.ndarray, _: Any) -> list[Call]:
    def text(node: Any, above: float) -> str:
        if node.is_leaf():
            return f"{node.id}:{above}"
        return f"({text(node.left, node.dist)},{text(node.right, node.dist)}):{above - node.dist}"

    return [partial(gh.to_newick, Z), lambda: text(scipy.to_tree(Z), Z[-1, 2]) + ";"]


def _order(Z: np.ndarray, X: np.ndarray) -> list[Call]:
    return [partial(gh.order_leaves, Z, X), partial(scipy.optimal_leaf_ordering, Z, X)]


def _suggest(X: np.ndarray) -> list[Call]:
    Z = tools.tree(X)

    def by_hand() -> list[float]:
        D, cuts = metrics.pairwise_distances(X), (scipy.fcluster(Z, k, "maxclust") for k in _KS)
        return [metrics.silhouette_score(D, labels, metric="precomputed") for labels in cuts]

    return [partial(gh.suggest_k, Z, X), by_hand]


def _many(X: np.ndarray) -> list[Call]:
    parts = [np.roll(X, k, axis=0) for k in range(max(2, min(100, 10_000 // len(X))))]
    return [
        partial(gh.linkage_many, parts, "average"),
        lambda: [fastcluster.linkage(part, "average") for part in parts],
    ]


def _accelerated(program: Call) -> list[Call]:
    return [gh.accelerate()(program), program]


def _shorthand(X: np.ndarray) -> list[Call]:
    return [partial(gh.hierarchy.average, X), partial(fastcluster.linkage, X, "average")]


def _flat(X: np.ndarray) -> list[Call]:
    return [
        partial(gh.hierarchy.fclusterdata, X, _K, "maxclust", method="average"),
        lambda: scipy.fcluster(fastcluster.linkage(X, "average"), _K, "maxclust"),
    ]


def _fit(linkage: str, X: np.ndarray) -> list[Call]:
    return [tools.agglomerative(X, library, linkage=linkage) for library in (gh, cluster)]


def _predict(linkage: str, X: np.ndarray) -> list[Call]:
    """As many new rows as fitted ones. The peers prepare outside the clock, as a fit would."""
    model = gh.AgglomerativeClustering(_K, linkage=linkage, match_scipy=False).fit(X)
    labels, new = model.labels_, 1.01 * X
    ours = partial(model.predict, new)
    if linkage == "average":
        shares = np.eye(_K)[labels] / np.bincount(labels)
        blocks = partial(metrics.pairwise_distances_chunked, new, X, working_memory=16)
        return [ours, lambda: np.concatenate([(D @ shares).argmin(axis=1) for D in blocks()])]
    if linkage == "single":
        return [ours, partial(neighbors.KNeighborsClassifier(1).fit(X, labels).predict, new)]
    return [ours, partial(neighbors.NearestCentroid().fit(X, labels).predict, new)]


def _features(X: np.ndarray) -> list[Call]:
    return [partial(m.FeatureAgglomeration(_K).fit_transform, X.T.copy()) for m in (gh, cluster)]


def _coarse(X: np.ndarray) -> list[Call]:
    count = min(200, len(X) // 2)

    def by_hand() -> np.ndarray:
        kmeans = cluster.MiniBatchKMeans(count, random_state=0).fit(X)
        Z = _fastest_tree(kmeans.cluster_centers_, "ward")
        return scipy.fcluster(Z, _K, "maxclust")[kmeans.labels_]

    model = gh.CoarseAgglomerative(_K, n_representatives=count, random_state=0)
    return [partial(model.fit_predict, X), by_hand]


def _pictures(*draws: Call, size: tuple[float, float] = (9, 4.5)) -> list[Call]:
    """Each is drawn into a figure of the same size and layout, and saved."""

    def save(draw: Call) -> None:
        with pyplot.rc_context({"figure.figsize": size, "figure.constrained_layout.use": True}):
            draw()
            pyplot.gcf().savefig(io.BytesIO(), format="png")
        pyplot.close("all")

    return [partial(save, draw) for draw in draws]


def _dendrogram(Z: np.ndarray, _: Any) -> list[Call]:
    return _pictures(
        partial(gh.plot.dendrogram, Z, max_leaves=_TIPS),
        partial(scipy.dendrogram, Z, _TIPS, "lastp"),
    )


def _heatmap(X: np.ndarray) -> list[Call]:
    """seaborn does not order the leaves, and lays its figure out itself."""

    def clustermap() -> None:
        pyplot.rcParams["figure.constrained_layout.use"] = False
        seaborn.clustermap(X, col_cluster=X.shape[1] > 1, figsize=(8, 7))

    return _pictures(partial(gh.plot.heatmap, X, optimal_ordering=False), clustermap)


def _choose_k(Z: np.ndarray, X: np.ndarray) -> list[Call]:
    found = gh.suggest_k(Z, X, sample_size=2000)
    return _pictures(partial(gh.plot.choose_k, found))


@cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def _command(X: np.ndarray) -> list[Call]:
    rows, labels = (Path(_folder().name, name) for name in ("rows.csv", "labels.csv"))
    np.savetxt(rows, X, "%.6f", ",", header=",".join(f"c{j}" for j in range(X.shape[1])))
    ours = ["-m", "gpu_hclust", "cluster", rows, "-k", str(_K), "--labels", labels]
    return [
        partial(subprocess.check_output, [sys.executable, *words])
        for words in (ours, ["-c", _SCRIPT, rows, labels])
    ]


def _on_trees(name: str, peer: str, calls: Any, time: int = 1, memory: int = 1) -> Case:
    return Case(name, peer, calls, time, memory, on_trees=True)


CASES = (
    _on_trees("cut, 10 clusters", "fcluster", _cut),
    _on_trees("cut, at a height", "fcluster", _cut_at_height),
    _on_trees("to_newick", "a recursion on to_tree", _newick),
    _on_trees("outliers", "none", lambda Z, _: [partial(gh.outliers, Z)]),
    _on_trees("order_leaves", "optimal_leaf_ordering", _order, 3, 2),
    _on_trees("cut_tree, 19 levels", "SciPy", lambda Z, _: _drop_in("cut_tree", Z, _KS)),
    _on_trees("cut_tree, every level", "SciPy", lambda Z, _: _drop_in("cut_tree", Z), 2, 2),
    _on_trees("cophenet", "SciPy", lambda Z, _: _drop_in("cophenet", Z), 2, 2),
    _on_trees("cophenet, with Y", "SciPy", lambda Z, X: _drop_in("cophenet", Z, gh.pdist(X)), 2, 2),
    _on_trees("dendrogram, no_plot", "SciPy", lambda Z, _: _drop_in("dendrogram", Z, no_plot=True)),
    _on_trees(
        "dendrogram, no_labels",
        "SciPy",
        lambda Z, _: _pictures(*_drop_in("dendrogram", Z, no_labels=True)),
    ),
    _on_trees("optimal_leaf_ordering", "SciPy", partial(_drop_in, "optimal_leaf_ordering"), 3, 2),
    Case("plot.dendrogram", "SciPy, truncated alike", _dendrogram, 1, 1, True, scales=False),
    _on_trees("plot.choose_k", "none", _choose_k, 0, 0),
    Case("plot.heatmap, unordered", "seaborn with fastcluster", _heatmap, 2, 2, scales=False),
    Case("suggest_k", "silhouette_score on one matrix", _suggest, 2, 1),
    Case("divisive, diana", "R", lambda X: [partial(gh.divisive, X), r_diana(X)], 2, 2),
    Case("divisive, farthest", "none", lambda X: [tools.farthest(X)], 2, 2),
    Case("linkage_many, average", "a loop of fastcluster", _many, 2, 2),
    Case("hierarchy.average", "fastcluster", _shorthand, 2, 2),
    Case("fclusterdata, average", "fastcluster, fcluster", _flat, 2, 2),
    Case("accelerate, linkage", "SciPy", lambda X: _accelerated(lambda: scipy.ward(X)), 2, 2),
    Case("accelerate, pdist", "SciPy", lambda X: _accelerated(lambda: distance.pdist(X)), 2, 2),
    Case(
        "accelerate, a fit",
        "scikit-learn",
        lambda X: _accelerated(tools.agglomerative(X, cluster, linkage="average")),
        2,
        2,
    ),
    Case("AgglomerativeClustering, ward", "scikit-learn", partial(_fit, "ward"), 2, 2),
    Case("AgglomerativeClustering, single", "scikit-learn", partial(_fit, "single"), 2, 1),
    Case("predict, ward", "NearestCentroid", partial(_predict, "ward"), 1, 1),
    Case("predict, single", "KNeighborsClassifier", partial(_predict, "single"), 2, 1),
    Case("predict, average", "pairwise_distances", partial(_predict, "average"), 2, 1),
    Case("FeatureAgglomeration", "scikit-learn", _features, 2, 2),
    Case(
        "DivisiveClustering",
        "R",
        lambda X: [partial(gh.DivisiveClustering(_K).fit, X), r_diana(X)],
        2,
        2,
    ),
    Case("CoarseAgglomerative", "MiniBatchKMeans, fastcluster", _coarse, 1, 1, scales=False),
    Case("gpu-hclust cluster", "pandas, fastcluster", _command, 2, 2, scales=False),
)
