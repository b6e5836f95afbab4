"""Trees of every shape, and naive readings of them."""

import numpy as np
from hypothesis import strategies as st
from scipy.cluster import hierarchy

from tests.datasets import METHODS, blobs, grid


@st.composite
def trees(draw, methods=METHODS, most=40):
    """SciPy's tree of a few rows, with or without ties."""
    n, seed = draw(st.integers(2, most)), draw(st.integers(0, 10_000))
    X = draw(st.sampled_from([blobs, grid]))(n, 3, seed=seed)
    return hierarchy.linkage(X + 1, draw(st.sampled_from(methods)))


def ladder(n):
    """The deepest tree: leaf k + 1 joins all before it at height k + 1."""
    k = np.arange(n - 1.0)
    return np.column_stack([k + 1, np.where(k, n + k - 1, 0), k + 1, k + 2])


def renumbered(labels):
    """Labels numbered in the order of their first rows."""
    seen = {}
    return [seen.setdefault(label, len(seen)) for label in labels]


def labels_after(Z, merges):
    labels = np.arange(len(Z) + 1)
    for k, row in enumerate(Z[:merges]):
        labels[np.isin(labels, row[:2])] = len(Z) + 1 + k
    return renumbered(labels)
