"""Calls of everything but `linkage`. Each function takes rows and returns the call to time."""

from __future__ import annotations

import io
from functools import partial
from typing import Any

import numpy as np

import gpu_hclust as gh

from .inputs import Call

KS = range(2, 21)


def tree(X: np.ndarray) -> np.ndarray:
    return gh.linkage(X, "ward", backend="cpu", match_scipy=False, progress=False)


def order_leaves(X: np.ndarray) -> Call:
    return partial(gh.order_leaves, tree(X), X, progress=False)


def cut(X: np.ndarray) -> Call:
    return partial(gh.cut, tree(X), KS)


def cut_tree(X: np.ndarray, hierarchy: Any = gh.hierarchy) -> Call:
    return partial(hierarchy.cut_tree, tree(X), list(KS))


def cophenet(X: np.ndarray, hierarchy: Any = gh.hierarchy) -> Call:
    return partial(hierarchy.cophenet, tree(X))


def to_newick(X: np.ndarray) -> Call:
    return partial(gh.to_newick, tree(X))


def outliers(X: np.ndarray) -> Call:
    return partial(gh.outliers, tree(X))


def suggest_k(X: np.ndarray) -> Call:
    Z = tree(X)
    return lambda: gh.suggest_k(Z, X, KS, progress=False).silhouette


def diana(X: np.ndarray) -> Call:
    return partial(gh.divisive, X, "diana", progress=False)


def farthest(X: np.ndarray) -> Call:
    return partial(gh.divisive, X, "farthest", progress=False)


def thousands(X: np.ndarray) -> list[np.ndarray]:
    return np.array_split(X, max(2, len(X) // 1000))


def linkage_many(X: np.ndarray) -> Call:
    return lambda: np.concatenate(gh.linkage_many(thousands(X), "ward", progress=False))


def agglomerative(X: np.ndarray, library: Any = gh, **parameters: Any) -> Call:
    return partial(library.AgglomerativeClustering(10, **parameters).fit_predict, X)


def predict(X: np.ndarray) -> Call:
    return partial(gh.AgglomerativeClustering(10, linkage="average").fit(X).predict, X + 0.1)


def feature_agglomeration(X: np.ndarray) -> Call:
    return partial(gh.FeatureAgglomeration(10).fit_transform, X.T)


def coarse(X: np.ndarray) -> Call:
    size = min(2000, len(X) - 1)
    return partial(gh.CoarseAgglomerative(10, n_representatives=size, random_state=0).fit, X)


def dendrogram(X: np.ndarray) -> Call:
    from matplotlib.figure import Figure

    Z = tree(X)

    def draw() -> None:
        figure = Figure(figsize=(9, 4.5), layout="constrained")
        gh.plot.dendrogram(Z, 10, ax=figure.subplots())
        figure.savefig(io.BytesIO(), format="png")

    return draw
