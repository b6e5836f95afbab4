"""Seeded inputs on which fast engines tend to turn wrong or slow.

Each takes n and d. No row is all zeros and, for d > 1, none is constant, so that cosine and
correlation are defined.
"""

import numpy as np


def _normal(n, d, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


def all_equal(n, d):
    return np.tile(0.7 + np.arange(d), (n, 1))


def duplicates(n, d):
    """60% of the rows repeat another, and half of those repeat the same one."""
    rng, distinct = np.random.default_rng(1), max(1, 2 * n // 5)
    copies = rng.integers(distinct, size=n - distinct) * (np.arange(n - distinct) % 2)
    return _normal(distinct, d)[rng.permutation(np.concatenate([np.arange(distinct), copies]))]


def one_hot(n, d):
    """All distances tie. With d = n, no row repeats."""
    return np.eye(max(d, 2))[np.arange(n) % max(d, 2)]


def outlier(n, d):
    X = _normal(n, d)
    X[n // 3, 0] = 1e12
    return X


def lattice(n, d):
    axes = min(d, 3)
    side = int(np.ceil(n ** (1 / axes))) + 1
    X = np.zeros((n, d))
    X[:, :axes] = np.transpose(np.unravel_index(np.arange(n), (side,) * axes))
    return X + 1 + np.arange(d) / 8 + np.arange(d) % 2 / 16


def geometric(n, d):
    """Gaps that grow along a line, so that only one pair at a time is mutually nearest."""
    X = np.tile(-np.arange(d, dtype=float), (n, 1))
    X[:, 0] = np.geomspace(1, min(3.0 ** min(n, 100), 1e40), n)
    return X


def hub(n, d):
    """A shell around one row. At high d, that row is every other row's nearest."""
    X = _normal(n, d)
    X *= (1 + np.arange(n)[:, None] / (10 * n)) / np.linalg.norm(X, axis=1, keepdims=True)
    X[n // 2] = 0
    return X + np.linspace(2, 3, d)


def offset(n, d):
    return _normal(n, d) + 1e8


def near_duplicates(n, d):
    """float32 rows in clumps of about 50 that differ in their last bits."""
    rng = np.random.default_rng(2)
    X = _normal(1 + n // 50, d).astype(np.float32)[rng.integers(1 + n // 50, size=n)]
    return X + np.spacing(X) * rng.integers(-3, 4, size=(n, d)).astype(np.float32)


HARD_INPUTS = {
    make.__name__: make
    for make in (
        all_equal,
        duplicates,
        one_hot,
        outlier,
        lattice,
        geometric,
        hub,
        offset,
        near_duplicates,
    )
}
