"""Seeded inputs, most of them full of tied distances."""

import functools
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits, load_iris, load_sample_image, load_wine

from gpu_hclust._scipy_build import scipy_has
from gpu_hclust.kernels.formulas import methods, metrics

METHODS = ["single", "complete", "average", "weighted", "ward", "centroid", "median"]
ANY_METRIC_METHODS = [name for name in METHODS if not methods.METHODS[name].euclidean]
METRICS = [name for name in metrics.METRICS if scipy_has(name)]
BINARY_METRICS = [
    "jaccard",
    "hamming",
    "dice",
    "rogerstanimoto",
    "russellrao",
    "sokalsneath",
    "yule",
]


def blobs(n, d, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, d)) + 5 * rng.normal(size=(8, d))[rng.integers(8, size=n)]


def grid(n, d=3, side=5, seed=0):
    return np.random.default_rng(seed).integers(side, size=(n, d)).astype(float)


def bits(n, d, seed=0):
    """Rows of 0 and 1, none of them all zeros."""
    X = np.random.default_rng(seed).random((n, d)) < 0.3
    X[np.arange(n), np.arange(n) % d] = True
    return X


@functools.cache
def _pixels():
    return np.random.default_rng(0).permutation(load_sample_image("china.jpg").reshape(-1, 3))


def dead_cluster():
    """A decimal grid on which SciPy's average linkage merges a cluster that no longer exists."""
    return np.load(Path(__file__).with_name("scipy_dead_cluster.npy"))


#: Each takes the most rows to return.
SAMPLES = {
    "iris": lambda n: load_iris().data[:n],
    "wine": lambda n: load_wine().data[:n],
    "digits": lambda n: load_digits().data[:n],
    "pixels": lambda n: _pixels()[:n],
    "blobs": lambda n: blobs(n, 7),
    "grid": grid,
    "decimal grid": lambda n: grid(n, 4, 4) / 10,
    "duplicates": lambda n: blobs(n // 4, 5)[np.random.default_rng(1).integers(n // 4, size=n)],
    "all equal": lambda n: np.full((n, 2), 0.7),
    "long chain": lambda n: np.sqrt(np.arange(n))[:, None],
    "all pairs first": lambda n: (np.arange(n) // 2 + np.arange(n) % 2 * 0.01)[:, None] ** 1.1,
}
