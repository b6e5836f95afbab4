import numpy as np
import pandas as pd
import pytest
from sklearn import cluster

import gpu_hclust as gh
from tests.datasets import blobs, grid


@pytest.mark.parametrize("linkage", ["ward", "complete", "average", "single"])
def test_the_same_columns_as_sklearn(linkage):
    X = grid(70, 6).T
    ours = gh.FeatureAgglomeration(9, linkage=linkage, backend="cpu").fit(X)
    theirs = cluster.FeatureAgglomeration(9, linkage=linkage).fit(X)
    assert np.array_equal(ours.labels_, theirs.labels_)
    assert np.array_equal(ours.transform(X), theirs.transform(X))


def test_a_new_cut_changes_the_output_and_its_names():
    X = pd.DataFrame(blobs(12, 30).T, columns=list("abcdefghijkl"))
    model = gh.FeatureAgglomeration(2, linkage="median").set_output(transform="pandas").fit(X)
    columns = model.recut(3).transform(X).columns
    assert columns.tolist() == [f"featureagglomeration{i}" for i in range(3)]


@pytest.mark.parametrize(
    ("linkage", "metric"), [("ward", "l2"), ("single", "euclidean"), ("average", "correlation")]
)
def test_weights_count_rows(linkage, metric):
    X, weights = blobs(25, 20).T, np.arange(20) % 4
    model = gh.FeatureAgglomeration(4, linkage=linkage, metric=metric)
    repeated = model.fit(X.repeat(weights, axis=0)).linkage_matrix_
    np.testing.assert_allclose(model.fit(X, sample_weight=weights).linkage_matrix_, repeated)


def test_weights_are_never_ignored():
    model = gh.FeatureAgglomeration(linkage="single", metric="precomputed")
    with pytest.raises(ValueError, match="named metric"):
        model.fit(1 - np.eye(3), sample_weight=[1, 2, 3])
