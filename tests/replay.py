"""An independent check of any Z: replay its merges, and see that each joined a closest pair.

It shares no code with the library, allows any choice among ties, and takes O(n²) memory.
"""

import numpy as np
from scipy.spatial import distance

_SQUARED = ("ward", "centroid", "median")


def assert_correct_tree(
    Z, y, method, metric="euclidean", *, weights=None, rtol=1e-10, atol=None, **params
):
    """`y` holds observations or condensed distances; `params` go to the metric.

    For a float32 matrix pass `rtol=1e-5` or so. `atol` defaults to `absolute_term`.
    """
    y = np.asarray(y, float)
    D = distance.squareform(y if y.ndim == 1 else distance.pdist(y, metric, **params))
    n = len(D)
    _assert_well_formed(Z, n, method)
    atol = absolute_term(y, method, metric) if atol is None else atol
    replay = _Replay(D, method, np.ones(n) if weights is None else np.array(weights, float))
    places = list(range(n))
    for k, (left, right, height, _) in enumerate(Z):
        a, b = places[int(left)], places[int(right)]
        actual = replay.height(replay.D[a, b])
        slack = rtol * abs(actual) + atol
        assert abs(height - actual) <= slack, f"merge {k} is at {height!r}, not {actual!r}"
        closer = replay.pair_below(actual - slack)
        assert closer is None, f"merge {k} is at {actual!r}, but there is a pair at {closer!r}"
        replay.merge(a, b)
        places.append(a)


def absolute_term(y, method, metric):
    """The promised term, but with the radius of 90% of the rows: an outlier excuses nothing."""
    if y.ndim == 1:
        return 0.0
    if metric in ("cosine", "correlation"):
        return 1e-14
    if method not in _SQUARED and (method, metric) != ("average", "sqeuclidean"):
        return 0.0
    radius = np.quantile(np.linalg.norm(y - np.median(y, axis=0), axis=1), 0.9, method="lower")
    return 1e-14 * radius if method in _SQUARED else 1e-18 * radius**2


def _assert_well_formed(Z, n, method):
    assert Z.shape == (n - 1, 4)
    assert Z.dtype == np.float64
    assert np.isfinite(Z).all()
    children = Z[:, :2].astype(int)
    assert np.array_equal(np.sort(Z[:, :2], axis=None), np.arange(2 * n - 2)), "not a tree"
    assert (children[:, 0] < children[:, 1]).all(), "children are out of order"
    assert (children[:, 1] < n + np.arange(n - 1)).all(), "a cluster is used before it exists"
    sizes = np.concatenate([np.ones(n), Z[:, 3]])
    assert np.array_equal(Z[:, 3], sizes[children].sum(axis=1)), "sizes do not count rows"
    if method not in ("centroid", "median"):
        assert (np.diff(Z[:, 2]) >= 0).all(), "heights are out of order"


class _Replay:
    """The textbook algorithm's matrix, squared for the Euclidean methods."""

    def __init__(self, D, method, sizes):
        self.method, self.sizes = method, sizes
        self.D = D**2 if method in _SQUARED else D
        if method == "ward":
            self.D *= 2 / np.add.outer(1 / sizes, 1 / sizes)
        np.fill_diagonal(self.D, np.inf)
        self.live = np.ones(len(D), bool)
        # Of any two rows, the younger one's floor is at most their distance.
        self.floors = self.D.min(axis=1)

    def height(self, value):
        return np.sqrt(np.maximum(value, 0)) if self.method in _SQUARED else value

    def pair_below(self, height):
        suspects = np.flatnonzero(self.height(self.floors) < height)
        self.floors[suspects] = self.D[suspects].min(axis=1)
        least = self.height(self.floors.min())
        return least if least < height else None

    def merge(self, a, b):
        self.live[[a, b]] = False
        row = np.full(len(self.D), np.inf)
        row[self.live] = self._updated(a, b, self.live)
        self.D[b] = self.D[:, b] = self.floors[b] = np.inf
        self.D[a] = self.D[:, a] = row
        self.floors[a], self.live[a] = row.min(), True
        self.sizes[a] += self.sizes[b]

    def _updated(self, a, b, others):
        to_a, to_b, between = self.D[a, others], self.D[b, others], self.D[a, b]
        na, nb, nc = self.sizes[a], self.sizes[b], self.sizes[others]
        if self.method in ("single", "complete"):
            return (np.minimum if self.method == "single" else np.maximum)(to_a, to_b)
        if self.method == "ward":
            return ((na + nc) * to_a + (nb + nc) * to_b - nc * between) / (na + nb + nc)
        p, q = (0.5, 0.5) if self.method in ("weighted", "median") else (na, nb) / (na + nb)
        return p * to_a + q * to_b - (p * q * between if self.method in _SQUARED else 0)
