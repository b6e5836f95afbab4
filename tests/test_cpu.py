"""Paths of the CPU backend that only larger or unusual inputs reach."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial import distance

import gpu_hclust as gh
from gpu_hclust.kernels.cpu.matrix import Triangle
from gpu_hclust.kernels.cpu.points import Points
from gpu_hclust.kernels.formulas import reference
from gpu_hclust.kernels.formulas.grid import exact_shortcut, on_exact_grid
from gpu_hclust.kernels.formulas.kinds import Fold
from gpu_hclust.kernels.formulas.metrics import METRICS
from tests.datasets import METHODS, SAMPLES, blobs, grid


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("d", [3, 90])
def test_any_number_of_threads(on_rows, method, d):
    X = grid(2100, d) / 10
    expected = hierarchy.linkage(X, method)
    for threads in (1, 2, 5):
        with gh.config_context(threads=threads):
            assert np.array_equal(gh.linkage(X, method, backend="cpu"), expected)


@pytest.mark.parametrize("method", ["average", "median"])
def test_stored_distances_make_room_for_merged_rows(on_rows, monkeypatch, method):
    shrunk, shrink = [], Triangle.shrink
    monkeypatch.setattr(Triangle, "shrink", lambda self: shrunk.append(1) or shrink(self))
    X = np.repeat(blobs(1050, 90), 2, axis=0) + np.random.default_rng(1).random((2100, 90)) / 100
    X = X[np.argsort(np.arange(2100) % 2, kind="stable")]  # each pair has one early row
    assert np.array_equal(gh.linkage(X, method, backend="cpu"), hierarchy.linkage(X, method))
    assert len(shrunk) == 1


@pytest.mark.parametrize("method", ["single", "average", "centroid"])
@pytest.mark.parametrize("backend", ["cpu", "cpu-rows"], indirect=True)
def test_strided_square_matrix(backend, method):
    condensed = distance.pdist(SAMPLES["pixels"](700))
    square = np.asfortranarray(distance.squareform(condensed))[::-1, ::-1]
    expected = hierarchy.linkage(distance.squareform(square), method)
    assert np.array_equal(gh.linkage(square, method, "precomputed", backend="cpu"), expected)


RNG = np.random.default_rng(0)
NORMAL = RNG.normal(size=(500, 200))


@pytest.mark.parametrize(
    ("X", "on_grid"),
    [
        (RNG.integers(256, size=NORMAL.shape, dtype=np.uint8), True),
        ((NORMAL / 20).astype(np.float16).astype(np.float32), True),
        (RNG.integers(1_500_000, size=NORMAL.shape) * RNG.choice([-1, 1], (500, 1)), True),
        (RNG.integers(2**24, size=NORMAL.shape) * RNG.choice([-1, 1], (500, 1)), False),
        (np.vstack([np.zeros((499, 200)), NORMAL[:1]]), False),
        (NORMAL.astype(np.float32), False),
        (NORMAL.round(1), False),
    ],
)
def test_shortcuts_keep_scipys_bits(X, on_grid):
    assert on_exact_grid(X) == on_grid
    assert exact_shortcut(METRICS["euclidean"].formula, X).fused == on_grid
    for metric in ("euclidean", "sqeuclidean", "cosine"):
        expected = distance.pdist(X.astype(float), metric)
        assert np.array_equal(gh.pdist(X, metric, backend="cpu"), expected, equal_nan=True)


@pytest.mark.parametrize("name", ["euclidean", "seuclidean", "cosine", "dice"])
@pytest.mark.parametrize(("paired", "fused"), [(True, True), (False, True), (True, False)])
def test_variants_for_other_builds_of_scipy(name, paired, fused):
    from gpu_hclust.kernels.cpu.matrix import fill_triangle

    fold = METRICS[name].formula
    assert isinstance(fold, Fold)
    fold = replace(fold, paired=paired, fused=fused)
    X, weights, out = np.abs(blobs(8, 7)), np.arange(1.0, 8.0), np.empty(28)
    source = Points(fold, X, weights, 1e-9)
    fill_triangle(source.record, 8, out, (0, 8, 0, 64), np.empty((8, 64)))
    pairs = zip(*np.triu_indices(8, 1), strict=True)
    assert out.tolist() == [reference.distance(fold, X[i], X[j], weights) for i, j in pairs]


@pytest.mark.parametrize("p", [3, 4, 7, 16, 17, 2.5])
def test_minkowskis_powers_keep_scipys_bits(p):
    """With one column, no sum hides a power's last bit."""
    rng = np.random.default_rng(0)
    spread = 10.0 ** rng.uniform(-330 / p, 310 / p, (700, 1))
    for X in (rng.random((1200, 1)), spread, grid(200, 3), rng.normal(size=(200, 5))):
        expected = distance.pdist(X, "minkowski", p=p)
        assert np.array_equal(gh.pdist(X, "minkowski", p=p, backend="cpu"), expected)


def test_one_column_needs_no_root_at_any_scale():
    rng = np.random.default_rng(0)
    X = np.sort(10.0 ** rng.uniform(-320, 308, (900, 1)), axis=0) * rng.choice([-1, 1], (900, 1))
    for rows in (X, X[:300], rng.normal(size=(900, 1))):
        assert np.array_equal(gh.pdist(rows, backend="cpu"), distance.pdist(rows))


@pytest.mark.parametrize("method", ["single", "average"])
def test_jensenshannon_on_vectors_sums_the_lower_row_first(on_rows, method):
    X = np.random.default_rng(0).random((300, 6)).round(1)
    Z = gh.linkage(X, method, "jensenshannon", backend="cpu")
    assert np.array_equal(Z, hierarchy.linkage(X, method, "jensenshannon"))
    X[3], X[7, 2] = 0, -1
    assert np.array_equal(gh.pdist(X, "js", backend="cpu"), distance.pdist(X, "js"))
