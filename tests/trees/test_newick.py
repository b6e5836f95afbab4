import io

import numpy as np
import pytest
from Bio import Phylo
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.cluster import hierarchy

import gpu_hclust as gh
from tests.trees.samples import ladder, trees


def read(text):
    return Phylo.read(io.StringIO(text), "newick")


@given(trees())
def test_biopython_reads_the_same_tree_to_the_last_bit(Z):
    pending = [(hierarchy.to_tree(Z), read(gh.to_newick(Z)).root)]
    while pending:
        node, clade = pending.pop()
        if node.is_leaf():
            assert (clade.name, clade.clades) == (str(node.id), [])
            continue
        for child, branch in zip((node.left, node.right), clade.clades, strict=True):
            assert branch.branch_length == node.dist - child.dist
            pending.append((child, branch))


@settings(max_examples=200)
@given(st.lists(st.text("a1 _'\"\\():;,[]\té木", max_size=4), min_size=2, max_size=2))
def test_a_label_that_is_written_reads_back(labels):
    try:
        text = gh.to_newick([[0, 1, 1, 2]], labels)
    except ValueError:
        assume(not any(label.startswith("'") or "\\" in label for label in labels))
        raise
    assert [leaf.name for leaf in read(text).get_terminals()] == labels


def test_any_depth():
    assert gh.to_newick(ladder(5000)).count("(") == 4999


@pytest.mark.parametrize("label", ["a b\\\\", "a\\\\'b", "a\\", "a\\ b"])
def test_backslashes_that_escape_no_quote_are_written(label):
    leaves = read(gh.to_newick([[0, 1, 1, 2]], [label, "c d"])).get_terminals()
    assert [leaf.name for leaf in leaves] == [label, "c d"]


@pytest.mark.parametrize("label", ["a b\\\\\\", "a\nb", "'a", "a b\\", "a\\'b"])
def test_a_label_that_would_change_is_refused(label):
    with pytest.raises(ValueError, match="would not read back"):
        gh.to_newick(ladder(2), [label, "b"])


def test_bad_arguments():
    with pytest.raises(ValueError, match="3 leaves, but there are 2 labels"):
        gh.to_newick(ladder(3), ["a", "b"])
    with pytest.raises(TypeError, match="one string"):
        gh.to_newick(ladder(3), "abc")
    with pytest.raises(ValueError, match="infinite"):
        gh.to_newick([[0, 1, np.inf, 2]])
