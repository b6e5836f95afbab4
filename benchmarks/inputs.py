"""Seeded inputs, and the linkage calls that the benchmarks make on them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import gpu_hclust as gh

Call = Callable[[], Any]

METHODS = ("single", "complete", "average", "weighted", "ward", "centroid", "median")
#: Enough to run a benchmark's code, and too few to measure anything.
TOY_ROWS = 120


def blobs(n: int, d: int) -> np.ndarray:
    rng = np.random.default_rng(n)
    return rng.normal(size=(n, d)) + 5 * rng.normal(size=(8, d))[rng.integers(8, size=n)]


def uniform(n: int, d: int) -> np.ndarray:
    return np.random.default_rng(n).random((n, d))


def tied(n: int, d: int) -> np.ndarray:
    """Points of a small grid, so that nearly every distance repeats."""
    return np.random.default_rng(n).integers(4, size=(n, d)).astype(float)


def chain(n: int, d: int) -> np.ndarray:
    """A line on which each point is nearest to the next, so a chain comes to hold them all."""
    return np.sqrt(np.arange(n))[:, None] * np.ones(d)


def embeddings(n: int, d: int) -> np.ndarray:
    """Like sentence embeddings: float32 unit rows around topics of uneven size, 3% repeated."""
    rng = np.random.default_rng(n)
    topics = rng.normal(size=(1 + n // 50, d))
    X = rng.normal(size=(n, d)) + topics[(len(topics) * rng.random(n) ** 2).astype(int)]
    X = (X + 0.5 * rng.normal(size=d)) / np.sqrt(10 + np.arange(d))
    X[rng.integers(n, size=n // 30)] = X[rng.integers(n, size=n // 30)]
    return (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32)


def fingerprints(n: int, d: int) -> np.ndarray:
    """Like molecular fingerprints: about 25 bits a row, a few of them common."""
    X = np.zeros((n, d), bool)
    np.put_along_axis(X, _skewed_columns(n, d, 30), True, axis=1)
    return X


def words(n: int, d: int) -> sparse.csr_array:
    """Like the word counts of short texts."""
    columns = _skewed_columns(n, d, 40)
    rows = np.repeat(np.arange(n), columns.shape[1])
    return sparse.csr_array((np.ones(columns.size), (rows, columns.ravel())), shape=(n, d))


def _skewed_columns(n: int, d: int, count: int) -> np.ndarray:
    return (d ** np.random.default_rng(n).random((n, count))).astype(int) - 1


GENERATORS = {
    generator.__name__: generator
    for generator in (blobs, uniform, tied, chain, embeddings, fingerprints, words)
}


def load(path: str | Path) -> np.ndarray:
    """The rows in a .npy file, or under the key X of a .npz file. float16 becomes float32."""
    X = np.load(path)
    if isinstance(X, np.lib.npyio.NpzFile):
        with X as archive:
            if "X" not in archive:
                raise ValueError(f"{path} has no array named X, only {', '.join(archive)}.")
            X = archive["X"]
    if X.ndim != 2 or len(X) < 2 or X.dtype.kind not in "biuf":
        raise ValueError(f"{path} must hold two or more rows of numbers, not {X.shape} {X.dtype}.")
    return X.astype(np.float32) if X.dtype == np.float16 else X


class Task(NamedTuple):
    """One call of `linkage`."""

    method: str
    #: A key of `GENERATORS`.
    data: str
    n: int
    d: int
    metric: str = "euclidean"
    match_scipy: bool = True
    #: Whether the call is given the distances, so that it only merges.
    condensed: bool = False
    weighted: bool = False
    dtype: str = "float64"

    def __repr__(self) -> str:
        return f"{self.data} {self.n}x{self.d} {self.options()}"

    def options(self) -> str:
        shown = {
            self.method: bool(self.method),
            self.metric: self.metric != "euclidean",
            "condensed": self.condensed,
            "sample_weight": self.weighted,
            "match_scipy=False": not self.match_scipy,
            self.dtype: self.dtype != "float64",
        }
        return " ".join(word for word, applies in shown.items() if applies)

    def rows(self) -> Any:
        return GENERATORS[self.data](self.n, self.d)

    def argument(self, X: Any) -> Any:
        return gh.pdist(X, self.metric, backend="cpu", progress=False) if self.condensed else X

    def call(self, backend: str, X: Any) -> Call:
        return partial(
            gh.linkage,
            self.argument(X),
            self.method,
            self.metric,
            backend=backend,
            match_scipy=self.match_scipy,
            dtype=self.dtype,
            sample_weight=1 + np.arange(X.shape[0]) % 5 if self.weighted else None,
            progress=False,
        )
