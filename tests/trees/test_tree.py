import numpy as np
import pytest
from hypothesis import given
from scipy.cluster import hierarchy

from gpu_hclust.kernels.cpu import tiered
from gpu_hclust.trees.cuts import cut
from gpu_hclust.trees.tree import check_tree
from tests.datasets import blobs
from tests.trees.samples import ladder, trees


@given(trees())
def test_views_agree_with_scipy(Z):
    tree = check_tree(Z)
    assert np.array_equal(tree.order, hierarchy.leaves_list(Z))
    assert np.array_equal(tree.peaks, hierarchy.maxdists(Z))
    for node in hierarchy.to_tree(Z, rd=True)[1]:
        assert tree.leaves(node.id).tolist() == node.pre_order()
        for child in filter(None, (node.left, node.right)):
            assert tree.parents[child.id] == node.id
            assert tree.depths[child.id] == tree.depths[node.id] + 1


@pytest.mark.parametrize(
    ("Z", "message"),
    [
        ([[0, 1, 1, 3], [2, 3, 2, 2]], "row 0.*wrong count"),
        ([[0, 1, 1, 2], [2, 3, 2, np.nan]], "row 1.*wrong count"),
        ([[5, 7, 1, 2]], "row 0.*before it is formed"),
        ([[0, np.inf, 1, 2]], "row 0.*before it is formed"),
        ([[0, 1, 1, 2], [1, 3, 2, 3]], "row 0.*more than once"),
        ([[0, 1, 1, 2], [-1, 3, 2, 3]], "row 1.*negative"),
        ([[0, 0.5, 1, 2]], "fractional"),
        ([[0, np.nan, 1, 2]], "fractional"),
        ([[0, 1, np.nan, 2]], "no height"),
        (np.empty((0, 4)), r"shape \(0, 4\)"),
        ([0, 1, 1, 2], r"shape \(4,\)"),
    ],
)
def test_a_broken_tree_is_refused(Z, message):
    with pytest.raises(ValueError, match=message):
        check_tree(Z)


def test_recounting_leaves_the_callers_array_alone():
    Z = np.array([[0, 1, 1, 3], [2, 3, 2, 2.0]])
    assert check_tree(Z, recount=True).Z[:, 3].tolist() == [2, 3]
    assert Z[:, 3].tolist() == [3, 2]


def test_any_depth():
    assert check_tree(ladder(20_000)).depths.max() == 19_999


def test_compiled_walks_equal_interpreted_ones(monkeypatch):
    Z, results = hierarchy.linkage(blobs(200, 9), "centroid"), []
    for compiled in (False, True):
        monkeypatch.setattr(tiered.Payoff, "reached", lambda *_, answer=compiled: answer)
        tree = check_tree(Z, recount=True)
        results.append(np.concatenate([tree.sizes, tree.order, tree.peaks, cut(Z, 7)]))
    assert np.array_equal(*results)
