"""A corrupt tree is refused, and an odd one is served."""

import pytest

import gpu_hclust as gh
from tests.bad_input.checks import axes, drawn, floats, is_cut, seeds
from tests.odd_inputs import REFUSED, attempt, leaf_sets, odd_tree

#: For each call, whether its result suits the tree.
ON_TREES = {
    "cut": (lambda Z, X: gh.cut(Z, 2), lambda r, Z: is_cut(r, Z) and r.max() == 1),
    "cut at a height": (lambda Z, X: gh.cut(Z, height=1.0), is_cut),
    "cut_tree": (
        lambda Z, X: gh.hierarchy.cut_tree(Z),
        lambda r, Z: all(is_cut(c, Z) for c in r.T),
    ),
    "cophenet": (lambda Z, X: gh.hierarchy.cophenet(Z), lambda r, Z: set(r) == set(Z[:, 2])),
    "order_leaves": (gh.order_leaves, lambda r, Z: leaf_sets(r) == leaf_sets(Z)),
    "optimal_leaf_ordering": (
        gh.hierarchy.optimal_leaf_ordering,
        lambda r, Z: leaf_sets(r) == leaf_sets(Z),
    ),
    "outliers": (lambda Z, X: gh.outliers(Z), lambda r, Z: set(r.scores) <= set(Z[:, 2])),
    "suggest_k": (gh.suggest_k, lambda r, Z: 2 <= r.k <= len(Z) and str(r)),
    "to_newick": (
        lambda Z, X: gh.to_newick(Z),
        lambda r, Z: r.count("(") == len(Z) and "n" not in r,
    ),
    "plot.dendrogram": (lambda Z, X: gh.plot.dendrogram(Z, 2, ax=axes()), lambda r, Z: drawn(r)),
}


@pytest.mark.parametrize("name", ON_TREES)
def test_a_corrupt_tree_is_refused_and_an_odd_one_is_served(name):
    (function, suits), served = ON_TREES[name], 0
    for rng in seeds(60 if name.startswith("plot") else 400):
        rows, tree = odd_tree(rng)
        found = attempt(function, tree, rows)
        if found is not REFUSED:
            assert leaf_sets(tree)
            assert suits(found, floats(tree))
            served += 1
    assert served > 15


def test_dendrogram_of_a_corrupt_tree():
    for rng in seeds(400):
        _, tree = odd_tree(rng)
        found = attempt(gh.hierarchy.dendrogram, tree, no_plot=True)
        assert (found is REFUSED) == (leaf_sets(tree, counted=False) is None)
        assert found is REFUSED or sorted(found["leaves"]) == list(range(len(tree) + 1))
