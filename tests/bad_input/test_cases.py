"""Single cases of bad input."""

import numpy as np
import pytest
from scipy.cluster import hierarchy

import gpu_hclust as gh
from tests.bad_input.checks import (
    X,
)


def test_an_integer_beyond_float64():
    with pytest.raises(ValueError, match="too large"):
        gh.linkage([[1], [10**400]])


def test_many_takes_a_tuple_of_distances_under_a_memory_limit():
    with gh.config_context(memory_limit=1e9):
        assert np.array_equal(gh.linkage_many([(1, 2, 3)])[0], hierarchy.linkage([1, 2, 3]))


def test_many_names_missing_weights():
    with pytest.raises(ValueError, match="each key"):
        gh.linkage_many({"a": X, "b": X}, sample_weight={"a": None})


def test_a_failed_fit_keeps_the_last_one():
    model = gh.AgglomerativeClustering(linkage="average").fit(X)
    expected = model.predict(X)
    with pytest.raises(ValueError, match="overflow"):
        model.fit(1e200 * X[::-1])
    assert np.array_equal(model.predict(X), expected)


def test_overflow_is_noticed_where_scikit_learn_would_build_the_tree():
    with pytest.raises(ValueError, match="overflow"):
        gh.AgglomerativeClustering(linkage="single", backend="scipy").fit(1e200 * X)


def test_cosine_predictions_ignore_the_scale():
    model = gh.AgglomerativeClustering(3, linkage="average", metric="cosine").fit(X)
    assert np.array_equal(model.predict(1e200 * X), model.predict(X))
