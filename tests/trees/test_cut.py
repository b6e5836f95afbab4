import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy

import gpu_hclust as gh
from tests.trees.samples import labels_after, ladder, renumbered, trees


@given(trees(most=90))
def test_every_count_follows_the_order_of_merges(Z):
    n = len(Z) + 1
    counts = np.random.default_rng(n).permutation(n) + 1
    labels = gh.cut(Z, counts)
    for k, column in list(zip(counts, labels.T, strict=True))[:8]:
        assert column.tolist() == labels_after(Z, n - k) == gh.cut(Z, k).tolist()
    assert np.array_equal(labels.max(axis=0) + 1, counts)


@given(trees())
def test_heights_follow_fcluster(Z):
    heights = [-1.0, *Z[::3, 2], *Z[::3, 2] * 0.99, np.inf]
    for height, column in zip(heights, gh.cut(Z, height=heights).T, strict=True):
        assert column.tolist() == renumbered(hierarchy.fcluster(Z, height, "distance"))


@given(trees(), st.integers(2, 5), st.integers(1, 4))
def test_min_size_takes_the_highest_cut_with_enough_large_clusters(Z, min_size, k):
    for merges in range(len(Z), -1, -1):
        labels = np.array(labels_after(Z, merges))
        kept = np.bincount(labels)[labels] >= min_size
        if len(set(labels[kept])) == k:
            found = gh.cut(Z, k, min_size=min_size)
            assert found[kept].tolist() == renumbered(labels[kept])
            assert (found[~kept] == -1).all()
            return
    with pytest.raises(ValueError, match=f"at least {min_size} rows"):
        gh.cut(Z, k, min_size=min_size)


def test_ties_still_give_the_count_asked_for():
    Z = hierarchy.linkage(np.arange(4.0)[:, None])
    assert len(set(hierarchy.fcluster(Z, 2, "maxclust"))) == 1
    assert len(set(gh.cut(Z, n_clusters=2))) == 2


def test_rows_that_are_not_sorted_are_cut_by_height():
    assert gh.cut([[0, 1, 5, 2], [2, 3, 1, 2], [4, 5, 9, 4]], 3).tolist() == [0, 1, 2, 2]


def test_any_depth():
    assert np.bincount(gh.cut(ladder(5000), 3)).tolist() == [4998, 1, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "exactly one"),
        ({"n_clusters": 2, "height": 1}, "exactly one"),
        ({"n_clusters": 0}, "at most 5, not 0"),
        ({"n_clusters": [2, 6]}, "at most 5, not 6"),
        ({"n_clusters": 2.5}, "an integer"),
        ({"height": np.nan}, "a number"),
        ({"height": "1"}, "a number"),
        ({"height": 1, "min_size": 0}, "min_size"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        gh.cut(ladder(5), **arguments)


def test_too_many_cuts_are_refused():
    with gh.config_context(memory_limit=1e6), pytest.raises(MemoryError, match="fewer cuts"):
        gh.cut(ladder(1000), range(1, 1001))
