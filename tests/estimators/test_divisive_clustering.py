import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

import gpu_hclust as gh
from tests import datasets


@pytest.mark.parametrize("method", ["diana", "farthest"])
def test_scikit_learns_checks(method):
    results = check_estimator(gh.DivisiveClustering(method=method), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_labels_are_a_cut_of_the_tree():
    X = datasets.blobs(120, 3)
    model = gh.DivisiveClustering(5).fit(X)
    np.testing.assert_array_equal(model.linkage_matrix_, gh.divisive(X))
    assert adjusted_rand_score(model.labels_, gh.cut(model.linkage_matrix_, 5)) == 1
    given = gh.DivisiveClustering(5, metric="precomputed").fit(squareform(pdist(X)))
    np.testing.assert_array_equal(given.labels_, model.labels_)


def test_a_threshold_bounds_every_diameter():
    X = datasets.grid(90)
    model = gh.DivisiveClustering(None, distance_threshold=3.0).fit(X)
    diameters = [pdist(X[model.labels_ == c]).max(initial=0) for c in range(model.n_clusters_)]
    assert 2 < max(diameters) < 3


def test_the_divisive_coefficient():
    model = gh.DivisiveClustering().fit([[0.0], [1.0], [7.0], [10.0]])
    assert model.divisive_coefficient_ == pytest.approx(1 - (1 + 1 + 3 + 3) / 4 / 10)
