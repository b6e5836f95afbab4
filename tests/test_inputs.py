"""Bad input gets an error that names the cause; untidy input gets the right tree."""

import numba
import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial import distance

import gpu_hclust as gh
from tests.datasets import METHODS, blobs

FINITE = "must contain only finite values"


def column(*values):
    return np.array(values, float)[:, None]


def with_cell(X, index, value):
    X = np.array(X, float)
    X[index] = value
    return X


def test_list_of_ints(backend):
    X = [[1, 2], [3, 4], [5, 6], [1, 8], [2, 2]]
    Z = gh.linkage(X, "ward", backend=backend)
    assert Z[0].tolist() == [0, 4, 1, 2]
    assert np.array_equal(Z, hierarchy.linkage(X, "ward"))


@pytest.mark.parametrize(
    ("X", "metric", "cause"),
    [
        ([[0, 0, 0], [1, 2, 3], [3, 1, 2]], "cosine", "all-zero row 0"),
        ([[1, 2, 3], [2, 2, 2], [3, 1, 2], [5, 5, 5]], "correlation", "constant rows 1, 3"),
        ([[1, 2, 3], [3, 1, 2], [0.1, 0.1, 0.1]], "correlation", "constant row 2"),
        (with_cell(blobs(9, 2), (4, 1), np.nan), "euclidean", "NaN in row 4"),
        (with_cell(blobs(9, 2), (4, 1), np.nan), "jaccard", "NaN in row 4"),
        (with_cell(blobs(9, 2), (7, 0), -np.inf), "cityblock", "inf in row 7"),
        (with_cell(blobs(9, 2), (slice(None), 0), np.nan), "cosine", "0, 1, 2, 3, 4 and 4 more"),
        (column(1e200, 2e200, 4e200), "euclidean", "overflow"),
        ([[1e-200, 1e-200], [1, 2], [0, 1e-200]], "cosine", "underflow"),
        (
            [[1, 0], [0, 0], [1, 1], [0, 0]],
            "dice",
            "1 and 3 is nan, as both rows are all zeros",
        ),
        ([[1, 2], [1, -1], [3, 1]], "jensenshannon", "negative values in row 1"),
        ([[1, 2], [1, 3], [1, 1]], "seuclidean", "constant column 0"),
    ],
)
@pytest.mark.parametrize("method", ["single", "average"])
def test_non_finite_distances(backend, X, method, metric, cause):
    with pytest.raises(ValueError, match=f"{FINITE}.*{cause}"):
        gh.linkage(X, method, metric, backend=backend)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_one_bad_given_distance(backend, method, value):
    square = distance.squareform(distance.pdist(blobs(70, 2)))
    square[13, 66] = square[66, 13] = value
    with pytest.raises(ValueError, match=f"{FINITE}.*rows 13 and 66 is {value}"):
        gh.linkage(distance.squareform(square, checks=False), method, backend=backend)
    with pytest.raises(ValueError, match=rf"{FINITE}.*\[13, 66\] is {value}"):
        gh.linkage(square, method, "precomputed", backend=backend)


@pytest.mark.parametrize("method", ["ward", "centroid", "median"])
def test_updates_that_overflow(backend, method):
    with pytest.raises(ValueError, match=f"overflow float64 in {method}"):
        gh.linkage(distance.pdist(blobs(12, 2)) * 1e200, method, backend=backend)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([[1.0, 2.0]], {}, "at least 2 rows, but the input has 1"),
        (np.empty((0, 3)), {}, "at least 2 rows, but the input has 0"),
        ([], {}, "input is empty"),
        (np.empty((4, 0)), {}, "no columns"),
        (np.ones((2, 3, 4)), {}, r"shape \(2, 3, 4\)"),
        (3.0, {}, "1 or 2 dimensional"),
        ([1.0, 2.0, 3.0, 4.0], {}, r"length 4 fits no n \(3 rows give 3, 4 give 6\)"),
        ([[1, 2], [3]], {}, "same length"),
        ([["1", "2"], ["3", "four"]], {}, "four"),
        (np.ones((3, 2), complex), {}, "complex"),
        (np.ma.masked_less(np.eye(3), 1), {}, "masked"),
        (np.eye(3, 2), {"method": "wards"}, "Invalid method: 'wards'"),
        (np.eye(3, 2), {"metric": "euclidian"}, "Did you mean 'euclidean'"),
        (np.eye(3, 2), {"method": "ward", "metric": "cosine"}, "unit length"),
        (np.eye(3, 2), {"metric": "precomputed"}, "square"),
        (np.eye(3, 2), {"metric": "minkowski", "metric_params": {"p": 0}}, "greater than 0"),
        (np.eye(3, 2), {"metric_params": {"w": [1, 2, 3]}}, r"shape \(2,\)"),
        (np.eye(3, 2), {"metric_params": {"w": [1, -2]}}, "non-negative"),
        (np.eye(3) * 2 + 1, {"metric": "mahalanobis"}, "at least 4 rows"),
        ([[1, 1], [2, 2], [4, 4]], {"metric": "mahalanobis"}, "singular"),
        ([1.0], {"metric_params": {"p": 3}}, "already computed"),
        (np.eye(3, 2), {"backend": "gpu"}, "one of auto, cuda, cpu, scipy"),
        (np.eye(3, 2), {"dtype": "float32"}, "match_scipy=False"),
        (np.eye(3, 2), {"sample_weight": [1, 2]}, "one value per row"),
        (np.eye(3, 2), {"sample_weight": [1, 0, 2]}, "row 1 has 0"),
        ([[0, 1, 9], [9, 0, 9], [1, 9, 0]], {"metric": "precomputed"}, r"cell \[0, 1\] is 1"),
        (np.ones((3, 3)), {"metric": "precomputed"}, "similarities"),
    ],
)
def test_refusals(y, options, message):
    with pytest.raises(ValueError, match=message):
        gh.linkage(y, **options)


def test_pdist_refuses_a_covariance_from_too_few_rows(backend):
    with pytest.raises(ValueError, match="needs at least 6 rows"):
        gh.pdist(np.random.default_rng(0).random((4, 5)), "mahalanobis", backend=backend)


def test_compiled_metric_sees_the_variables_as_they_are_now():
    scale = np.ones(1)

    def scaled(u, v):
        return scale[0] * abs(u[0] - v[0])

    for scale[0] in (1.0, 10.0):
        Z = gh.linkage([[0.0], [2.0]], "single", scaled, backend="cpu", match_scipy=False)
        assert Z[0, 2] == 2 * scale[0]


@pytest.mark.parametrize(
    ("function", "error"),
    [(lambda u, v: u[5] - v[5], IndexError), (lambda u, v: u - v, ValueError)],
)
def test_faulty_plain_metric_fails_as_it_would_in_python(function, error):
    with pytest.raises(error):
        gh.linkage(np.eye(3, 2), "single", function, backend="cpu", match_scipy=False)


def test_unknown_metric_parameter():
    with pytest.raises(TypeError, match="no parameter 'p'"):
        gh.linkage(np.eye(3, 2), metric_params={"p": 3})


def test_square_matrix_is_read_as_observations_with_a_warning(backend):
    square = distance.squareform(distance.pdist(blobs(9, 2)))
    with pytest.warns(hierarchy.ClusterWarning, match='metric="precomputed"') as caught:
        Z = gh.linkage(square, "average", backend=backend)
    assert caught[0].filename == __file__
    assert np.array_equal(Z, hierarchy.linkage(distance.pdist(square), "average"))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rounding_in_a_square_matrix_is_tolerated(backend, dtype):
    square = 1 - np.corrcoef(blobs(60, 30), dtype=dtype)
    assert not np.array_equal(square, square.T)
    Z = gh.linkage(square, "average", "precomputed", backend=backend)
    assert np.array_equal(Z, hierarchy.linkage(square[np.triu_indices(60, 1)], "average"))


def test_ward_on_given_distances_of_any_origin(backend):
    condensed = distance.pdist(blobs(40, 5), "cosine")
    Z = gh.linkage(condensed, "ward", "cosine", backend=backend)
    assert np.array_equal(Z, hierarchy.linkage(condensed, "ward"))


def test_own_metric_may_handle_missing_values(backend):
    def gaps(u, v):
        return np.nansum(np.abs(u - v))

    X = with_cell(blobs(12, 3), (4, 1), np.nan)
    Z = gh.linkage(X, "average", gaps, backend=backend)
    assert np.array_equal(Z, hierarchy.linkage(X, "average", gaps))


def test_error_in_a_compiled_metric_reaches_the_caller():
    @numba.njit
    def picky(u, v):
        if u[0] == 3 and v[0] == 5:
            raise KeyError("three and five")
        return abs(u[0] - v[0])

    with pytest.raises(KeyError, match="three and five"):
        gh.linkage(column(*range(9)), "average", picky, backend="cpu")


def test_own_metric_cannot_change_the_input(backend):
    def careless(u, v):
        u[0] = 0.0
        return 1.0

    X = blobs(5, 2)
    gh.linkage(X, metric=careless, backend=backend)
    assert np.array_equal(X, blobs(5, 2))
