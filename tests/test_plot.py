import io
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

import gpu_hclust as gh
from tests import datasets


@pytest.fixture
def ax():
    return Figure(figsize=(8, 5), layout="constrained").subplots()


def names(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def stem_colours(ax):
    """The colour of the line that starts at each leaf, from the left."""
    lines = ax.collections[0]
    stems = zip(lines.get_segments(), lines.get_colors(), strict=True)
    found = {line[0, 0]: colour for line, colour in stems if line[0, 1] == 0}
    return [found[x] for x in sorted(found)]


@pytest.mark.parametrize("method", ["ward", "centroid"])
def test_a_small_tree_is_scipys_dendrogram(ax, method):
    Z = hierarchy.linkage(datasets.blobs(15, 6), method)
    expected = hierarchy.dendrogram(Z, no_plot=True)
    assert gh.plot.dendrogram(Z, ax=ax) is ax
    assert names(ax.xaxis) == expected["ivl"]
    drawn = {tuple(line.ravel()) for line in ax.collections[0].get_segments()}
    for (a, _, _, b), (_, top, _, _) in zip(expected["icoord"], expected["dcoord"], strict=True):
        assert ((a - 5) / 10, top, (b - 5) / 10, top) in drawn


def test_colours_and_the_line_match_the_cut(ax):
    Z = hierarchy.linkage(datasets.blobs(20, 2), "average")
    gh.plot.dendrogram(Z, 4, ax=ax)
    labels = gh.cut(Z, 4)
    np.testing.assert_allclose(stem_colours(ax), gh.plot.colors(labels[hierarchy.leaves_list(Z)]))
    np.testing.assert_array_equal(gh.cut(Z, height=ax.lines[0].get_ydata()[0]), labels)
    legend = [text.get_text() for text in ax.get_legend().get_texts()]
    assert legend == [f"{c} ({size})" for c, size in enumerate(np.bincount(labels))]


def test_an_estimators_numbering_is_kept(ax):
    model = gh.AgglomerativeClustering(3).fit(datasets.blobs(20, 2))
    Z = model.linkage_matrix_
    gh.plot.dendrogram(Z, clusters=model.labels_, ax=ax)
    expected = gh.plot.colors(model.labels_[hierarchy.leaves_list(Z)])
    np.testing.assert_allclose(stem_colours(ax), expected)
    assert Z[-3, 2] < ax.lines[0].get_ydata()[0] < Z[-2, 2]


def test_labels_that_are_no_cut_get_no_line(ax):
    gh.plot.dendrogram([[0, 1, 1, 2], [2, 3, 2, 3]], clusters=[0, 1, 0], ax=ax)
    assert not ax.lines


@pytest.mark.parametrize("sample", ["blobs", "all equal", "long chain"])
@pytest.mark.parametrize("orientation", ["top", "left"])
def test_a_large_tree_is_truncated_with_sizes_that_do_not_overlap(ax, sample, orientation):
    Z = gh.linkage(datasets.SAMPLES[sample](1500))
    gh.plot.dendrogram(Z, 3, orientation=orientation, ax=ax).figure.draw_without_rendering()
    axis = ax.xaxis if orientation == "top" else ax.yaxis
    sizes = [int(t.strip("()").replace(",", "")) if t[0] == "(" else 1 for t in names(axis)]
    assert sum(sizes) == 1500
    assert 10 < len(sizes) < 60
    boxes = [label.get_window_extent() for label in axis.get_ticklabels()]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.filterwarnings("ignore:Glyph")  # the machine may have no font for Japanese
def test_names_stay_text(ax):
    given = ["$5 and $6", r"$\frac{$", "Москва", "東京", "<b>&", "bell\a"]
    labels = pd.Series(given, index=range(6, 0, -1))
    Z = hierarchy.linkage(datasets.blobs(6, 2))
    gh.plot.dendrogram(Z, labels=labels, ax=ax)
    with mpl.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.BytesIO(), format="svg")
    assert set(given[:5]) <= set(ElementTree.fromstring(svg.getvalue()).itertext())
    assert names(ax.xaxis)[hierarchy.leaves_list(Z).tolist().index(2)] == "Москва"


def test_choose_k_draws_each_criterion(ax):
    X = datasets.blobs(80, 3)
    suggestion = gh.suggest_k(hierarchy.linkage(X, "ward"), X)
    gh.plot.choose_k(suggestion, ax=ax).figure.draw_without_rendering()
    curves = (suggestion.wcss, suggestion.silhouette, suggestion.relative_gap)
    for panel, values in zip(ax.child_axes, curves, strict=True):
        np.testing.assert_array_equal(panel.lines[1].get_ydata(), values)
        assert panel.lines[0].get_xdata()[0] == suggestion.k


def test_the_heatmap_shows_the_table_in_optimal_order(ax):
    frame = pd.DataFrame(datasets.blobs(12, 5), list("abcdefghijkl"), [*"vwxy", "$z$"])
    _, rows, columns = gh.plot.heatmap(frame, n_clusters=3, ax=ax, cmap="gray")
    ax.figure.draw_without_rendering()
    np.testing.assert_array_equal(ax.images[0].get_array(), frame.iloc[rows, columns])
    assert (names(ax.yaxis), names(ax.xaxis)) == ([*frame.index[rows]], [*frame.columns[columns]])

    def length(order):
        return np.linalg.norm(np.diff(frame.iloc[order], axis=0), axis=1).sum()

    Z = hierarchy.linkage(frame, "average")
    assert length(rows) < length(hierarchy.leaves_list(Z))
    assert (
        length(rows)
        <= length(hierarchy.leaves_list(hierarchy.optimal_leaf_ordering(Z, pdist(frame)))) + 1e-9
    )


def test_a_tall_heatmap_averages_rows_and_hides_names(ax):
    X = np.repeat([[0.0, 1.0], [5.0, 9.0]], 1500, axis=0)
    gh.plot.heatmap(X, "single", optimal_ordering=False, cluster_columns=False, ax=ax)
    image = ax.images[0].get_array()
    assert len(image) < 600
    np.testing.assert_allclose(image.mean(axis=0), X.mean(axis=0), rtol=0.01)
    assert not names(ax.yaxis)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": ["a"]}, "must hold 3 names"),
        ({"clusters": [0.5, 1, 1]}, "integer label"),
        ({"n_clusters": [1, 2]}, "one cut"),
        ({"max_leaves": 1}, "max_leaves"),
        ({"orientation": "up"}, "orientation"),
    ],
)
def test_bad_arguments_are_named(ax, options, message):
    with pytest.raises(ValueError, match=message):
        gh.plot.dendrogram([[0, 1, 1, 2], [2, 3, 2, 3]], ax=ax, **options)
