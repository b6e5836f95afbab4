"""A pytest plugin that points SciPy's and scikit-learn's installed tests at our names."""

import pytest
import scipy.cluster.hierarchy
import sklearn.cluster

import gpu_hclust as gh

OURS = {getattr(scipy.cluster.hierarchy, n): getattr(gh.hierarchy, n) for n in gh.hierarchy.__all__}
OURS[sklearn.cluster.AgglomerativeClustering] = gh.AgglomerativeClustering
OURS[sklearn.cluster.FeatureAgglomeration] = gh.FeatureAgglomeration

#: The tests that must fail, and why.
EXCEPTIONS = {
    "test_centroid_neg_distance": "negative distances give a tree here, where SciPy may raise",
}


def pytest_collection_modifyitems(items):
    """Swap only now, since SciPy's decorators look its own functions up during the import."""
    by_id = {id(theirs): ours for theirs, ours in OURS.items()}
    namespaces = [vars(module) for module in {item.module for item in items}]
    namespaces += [item.callspec.params for item in items if hasattr(item, "callspec")]
    for namespace in namespaces:
        namespace.update({k: by_id[id(v)] for k, v in namespace.items() if id(v) in by_id})
    for module in {item.module for item in items}:
        assert any(v is gh.linkage or v is gh.FeatureAgglomeration for v in vars(module).values())
    for item in items:
        if reason := EXCEPTIONS.get(item.originalname):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))


@pytest.fixture(autouse=True)
def _on_our_kernels():
    """scikit-learn's tests also call its tree builders, which only `accelerate` can reach."""
    with gh.config_context(backend="cpu"), gh.accelerate():
        yield
