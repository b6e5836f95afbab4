"""Good inputs, and checks of results, for the tests of odd ones."""

import warnings

import numpy as np
from matplotlib.figure import Figure
from scipy.cluster import hierarchy

from tests.datasets import blobs
from tests.odd_inputs import leaf_sets

X = blobs(8, 3)
Z = hierarchy.linkage(X, "average")


ESTIMATORS = {
    "AgglomerativeClustering": lambda method: {"linkage": method},
    "FeatureAgglomeration": lambda method: {"linkage": method},
    "DivisiveClustering": lambda method: {},
    "CoarseAgglomerative": lambda method: {"linkage": method, "n_representatives": 8},
}


def seeds(count):
    for seed in range(count):
        print("seed", seed)  # a failure's report ends with its seed
        yield np.random.default_rng(seed)


def peer(function, *arguments, **options):
    """SciPy's result, or None if it has none."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return function(*arguments, **options)
        except ValueError:
            return None


def floats(y):
    return peer(np.array, y, float, order="C")


def is_tree(Z, n=None):
    return leaf_sets(Z) is not None and np.isfinite(Z).all() and len(Z) + 1 == (n or len(Z) + 1)


def is_partition(labels, n):
    return labels.shape == (n,) and set(labels.tolist()) == set(range(labels.max() + 1))


def is_cut(labels, Z):
    """Whether each cluster is a whole subtree."""
    clusters = [set(np.flatnonzero(labels == k).tolist()) for k in np.unique(labels)]
    sets = leaf_sets(Z)
    return is_partition(labels, len(Z) + 1) and all(cluster in sets for cluster in clusters)


def axes():
    return Figure().add_subplot()


def drawn(ax):
    return bool(ax.collections or ax.images or ax.child_axes)
