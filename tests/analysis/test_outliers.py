import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy

import gpu_hclust as gh
from tests import datasets


@pytest.mark.parametrize("method", datasets.METHODS)
def test_a_far_row_and_a_far_trio_rank_first(method):
    X = datasets.blobs(300, 3)
    X[7], X[[20, 21, 250]] = 500, -100 + np.eye(3) / 100
    found = gh.outliers(hierarchy.linkage(X, method))
    assert [group.tolist() for group in found.groups[:2]] == [[7], [20, 21, 250]]
    assert found.rows[:4].tolist() == [7, 20, 21, 250]
    assert "20, 21, 250" in repr(found)


@given(st.integers(5, 30), st.integers(1, 4), st.integers(0, 99))
def test_a_score_is_the_height_at_which_a_row_outgrows_the_limit(n, limit, seed):
    Z = hierarchy.linkage(datasets.grid(n, seed=seed), "average")
    members, expected = [[row] for row in range(n)], {}
    for a, b, height, size in Z:
        members.append(members[int(a)] + members[int(b)])
        if size > limit:
            expected = dict.fromkeys(members[-1], height) | expected
    found = gh.outliers(Z, limit, top=n)
    assert found.scores.tolist() == [expected[row] for row in range(n)]
    assert sorted(found.rows) == list(range(n))
    assert (np.diff(found.scores[found.rows]) <= 0).all()


@pytest.mark.parametrize("options", [{"max_size": 0}, {"max_size": 3}, {"top": 0}, {"top": 1.5}])
def test_bad_arguments_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        gh.outliers([[0, 1, 1, 2], [2, 3, 2, 3]], **options)
