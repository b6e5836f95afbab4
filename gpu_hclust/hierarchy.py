"""Every public name of `scipy.cluster.hierarchy`, with the same arguments and results.

What SciPy does well is SciPy's own object. docs/drop-in.md lists where the rest differs.

Examples
--------
>>> from gpu_hclust import hierarchy
>>> hierarchy.fcluster(hierarchy.ward([[0], [1], [9]]), 2, "maxclust")
array([1, 1, 2], dtype=int32)
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.cluster.hierarchy import (
    ClusterNode,
    ClusterWarning,
    DisjointSet,
    correspond,
    fcluster,
    from_mlab_linkage,
    inconsistent,
    is_isomorphic,
    is_monotonic,
    is_valid_im,
    is_valid_linkage,
    leaders,
    leaves_list,
    maxdists,
    maxinconsts,
    maxRstat,
    num_obs_linkage,
    set_link_color_palette,
    to_mlab_linkage,
    to_tree,
)

from ._arrays import as_array
from ._distance import MetricLike
from ._inputs import lookup_method
from ._linkage import linkage, pdist
from ._ordering import optimal_leaf_ordering
from .trees.cophenetic import cophenet
from .trees.cuts import cut_tree
from .trees.dendrogram import dendrogram

__all__ = [
    "ClusterNode",
    "ClusterWarning",
    "DisjointSet",
    "average",
    "centroid",
    "complete",
    "cophenet",
    "correspond",
    "cut_tree",
    "dendrogram",
    "fcluster",
    "fclusterdata",
    "from_mlab_linkage",
    "inconsistent",
    "is_isomorphic",
    "is_monotonic",
    "is_valid_im",
    "is_valid_linkage",
    "leaders",
    "leaves_list",
    "linkage",
    "maxRstat",
    "maxdists",
    "maxinconsts",
    "median",
    "num_obs_linkage",
    "optimal_leaf_ordering",
    "set_link_color_palette",
    "single",
    "to_mlab_linkage",
    "to_tree",
    "ward",
    "weighted",
]


def single(y: Any) -> np.ndarray:
    """``linkage(y, "single")``."""
    return linkage(y, "single")


def complete(y: Any) -> np.ndarray:
    """``linkage(y, "complete")``."""
    return linkage(y, "complete")


def average(y: Any) -> np.ndarray:
    """``linkage(y, "average")``."""
    return linkage(y, "average")


def weighted(y: Any) -> np.ndarray:
    """``linkage(y, "weighted")``."""
    return linkage(y, "weighted")


def centroid(y: Any) -> np.ndarray:
    """``linkage(y, "centroid")``."""
    return linkage(y, "centroid")


def median(y: Any) -> np.ndarray:
    """``linkage(y, "median")``."""
    return linkage(y, "median")


def ward(y: Any) -> np.ndarray:
    """``linkage(y, "ward")``."""
    return linkage(y, "ward")


def fclusterdata(
    X: Any,
    t: float,
    criterion: str = "inconsistent",
    metric: MetricLike = "euclidean",
    depth: int = 2,
    method: str = "single",
    R: Any = None,
) -> np.ndarray:
    """SciPy's `fclusterdata`: `linkage` of the rows of `X`, then `fcluster`."""
    X = as_array(X)
    if X.ndim != 2:
        raise TypeError("The observation matrix X must be an n by m array.")
    # Unlike linkage, this takes any metric with any method, and a square X without a warning.
    if (lookup_method(method).euclidean and metric != "euclidean") or len(X) == X.shape[1]:
        Z = linkage(pdist(X, metric), method)
    else:
        Z = linkage(X, method, metric)
    return fcluster(Z, t, criterion, depth, R)
