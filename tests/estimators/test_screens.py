import numpy as np
import pytest

import gpu_hclust as gh
from gpu_hclust.estimators import agglomerative, assignment, screens
from tests.datasets import blobs, grid

ROWS = {
    "blobs": lambda seed: blobs(600, 3, seed=seed),
    "wide": lambda seed: blobs(600, 40, seed=seed).astype(np.float32),
    "wider": lambda seed: blobs(200, 150, seed=seed),
    "ties": lambda seed: grid(600, 3, seed=seed) + seed / 2,
    "far from the origin": lambda seed: 1e9 + grid(600, 3, seed=seed) / 10,
    "one far row": lambda seed: np.vstack([blobs(599, 3, seed=seed), np.full(3, 1e9)]),
    "beyond float32": lambda seed: 1e19 * blobs(600, 3, seed=seed),
    "below float32": lambda seed: 1e-22 * blobs(600, 3, seed=seed),
    "tiny": lambda seed: 1e-160 * blobs(600, 3, seed=seed),
}


@pytest.mark.parametrize("name", ROWS)
@pytest.mark.parametrize("linkage", ["single", "complete", "average", "ward"])
def test_screens_change_no_prediction(linkage, name, monkeypatch):
    model = gh.AgglomerativeClustering(
        100 if linkage == "ward" else 7, linkage=linkage, backend="scipy"
    ).fit(ROWS[name](0))
    found = model.predict(new := ROWS[name](1))
    monkeypatch.setattr(agglomerative, "screened", lambda *_: None)
    monkeypatch.setattr(assignment, "screened_centres", lambda *_: None)
    assert np.array_equal(found, model.predict(new))


@pytest.mark.parametrize("d", [2, 20])
@pytest.mark.parametrize("linkage", ["single", "complete", "average"])
def test_screens_settle_ordinary_rows(linkage, d, monkeypatch):
    monkeypatch.setattr(screens, "_ROWS_PER_QUERY", 100)
    rows, labels = np.tile(blobs(200, d), (3, 1)), np.arange(600) % 4
    found = screens.screened(blobs(600, d, seed=1), rows, linkage, labels, np.full(600, 1 / 150))
    assert (found >= 0).mean() > 0.98


def test_a_row_too_far_away_keeps_its_number():
    X = blobs(600, 3)
    model = gh.AgglomerativeClustering(3, linkage="single", backend="scipy").fit(X)
    X[500] = 1e200
    with pytest.raises(ValueError, match="Row 500 has no finite"):
        model.predict(X)


def test_predictions_follow_a_new_cut_and_a_new_fit():
    X, model = blobs(60, 3), gh.AgglomerativeClustering(2, backend="scipy")
    model.fit(X).predict(X)
    for rows, change in ((X, lambda: model.recut(5)), (-X, lambda: model.fit(-X))):
        expected = gh.AgglomerativeClustering(5, backend="scipy").fit(rows).predict(X)
        assert np.array_equal(change().predict(X), expected)
