"""The checker passes SciPy's trees, and catches each way of being wrong."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial import distance

from tests.datasets import METHODS, blobs
from tests.hard_inputs import HARD_INPUTS
from tests.replay import assert_correct_tree

every_method = pytest.mark.parametrize("method", METHODS)


@every_method
def test_passes_scipy(method):
    for make in HARD_INPUTS.values():
        X = make(60, 5)
        assert_correct_tree(hierarchy.linkage(X, method), X, method)


@every_method
def test_catches_a_wrong_height_unless_told_to_allow_it(method):
    condensed = distance.pdist(blobs(30, 3))
    Z = hierarchy.linkage(condensed, method)
    Z[-1, 2] *= 1 + 1e-8
    assert_correct_tree(Z, condensed, method, rtol=1e-6)
    with pytest.raises(AssertionError, match="merge 28 is at"):
        assert_correct_tree(Z, condensed, method)


def test_catches_a_pair_that_is_not_closest():
    Z = np.array([[1, 2, 2, 2], [0, 3, 3, 3]], float)
    with pytest.raises(AssertionError, match="there is a pair at"):
        assert_correct_tree(Z, [[0], [1], [3]], "complete")


def test_allows_either_side_of_a_tie():
    for Z in ([[0, 1, 1, 2], [2, 3, 2, 3]], [[1, 2, 1, 2], [0, 3, 2, 3]]):
        assert_correct_tree(np.array(Z, float), [[0], [1], [2]], "complete")


@every_method
def test_weights_stand_for_repeated_rows(method):
    X, weights = np.array([[0.0], [1.0], [5.0]]), [3, 1, 2]
    heights = hierarchy.linkage(np.repeat(X, weights, axis=0), method)[-2:, 2]
    Z = np.array([[0, 1, heights[0], 2], [2, 3, heights[1], 3]])
    assert_correct_tree(Z, X, method, weights=weights)
