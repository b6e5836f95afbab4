"""A table as colours, with its rows and columns in the order of their trees."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from .._arrays import as_array, to_host
from .._distance import MetricLike
from .._linkage import linkage
from .._ordering import order_leaves
from ..trees.tree import Tree, check_tree
from . import style
from .trees import checked_cut, draw_tree

_MOST_BRANCHES = 500
_TREE_SHARE, _STRIP_SHARE = 0.18, 0.025


class Heatmap(NamedTuple):
    ax: Axes
    #: From the top, and from the left.
    row_order: np.ndarray
    column_order: np.ndarray


def heatmap(
    X: Any,
    method: str = "average",
    metric: MetricLike = "euclidean",
    *,
    n_clusters: int | None = None,
    row_labels: Iterable[Any] | None = None,
    column_labels: Iterable[Any] | None = None,
    cluster_columns: bool = True,
    optimal_ordering: bool = True,
    ax: Axes | None = None,
    **image: Any,
) -> Heatmap:
    """Cluster the rows and the columns of `X`, and draw it in that order beside both trees.

    Parameters
    ----------
    X : array_like of shape (n, d)
        A pandas frame's index and columns are the default names.
    method, metric
        As for `linkage`.
    n_clusters : int, optional
        Colour the rows' tree by this cut.
    row_labels, column_labels : iterable, optional
        Names, which are shown if they fit.
    cluster_columns : bool
        False keeps the columns in their order.
    optimal_ordering : bool
        Put neighbours as close as the trees allow. It needs memory that grows with n², and time
        that grows faster still, so turn it off for tens of thousands of rows.
    ax : Axes, optional
        It takes the image. The trees and the colour bar go around it, as its `child_axes`.
    **image
        Passed to `imshow`, such as `cmap`, `vmin` and `vmax`.

    Returns
    -------
    ax, row_order, column_order

    Examples
    --------
    >>> heatmap([[0, 1], [9, 9], [1, 1], [8, 9]]).row_order
    array([0, 2, 3, 1])
    """
    values = to_host(as_array(X))
    if values.ndim != 2:
        raise ValueError(f"A heatmap needs rows and columns, not shape {values.shape}.")
    if hasattr(X, "columns"):
        row_labels = getattr(X, "index", None) if row_labels is None else row_labels
        column_labels = X.columns if column_labels is None else column_labels
    row_names = style.names_of(row_labels, len(values), "row_labels")
    column_names = style.names_of(column_labels, values.shape[1], "column_labels")
    rows, columns = _tree(values, method, metric, optimal_ordering), None
    if cluster_columns and values.shape[1] > 1 and metric == "precomputed":
        columns = rows
    elif cluster_columns and values.shape[1] > 1:
        try:
            columns = _tree(values.T, method, metric, optimal_ordering)
        except ValueError as error:
            raise ValueError(f"With the columns taken as rows: {error}") from None
    clusters, _ = checked_cut(rows, n_clusters, None, None)
    order = np.arange(values.shape[1]) if columns is None else columns.order

    ax = style.axes(ax, (8, 7))
    _draw_image(ax, values[np.ix_(rows.order, order)], image)
    ax.yaxis.tick_right()
    _name(ax.yaxis, row_names, rows.order, style.room(ax, False) * 0.8)
    _name(ax.xaxis, column_names, order, style.room(ax, True) * 0.8)
    _draw_beside(ax, rows, clusters, upright=False)
    if columns is not None:
        _draw_beside(ax, columns, None, upright=True)
    return Heatmap(ax, rows.order, order)


def _tree(values: np.ndarray, method: str, metric: MetricLike, optimal: bool) -> Tree:
    if not optimal:
        return check_tree(linkage(values, method, metric, match_scipy=False))
    return check_tree(order_leaves(linkage(values, method, metric), values, metric))


def _draw_image(ax: Axes, values: np.ndarray, options: dict[str, Any]) -> None:
    defaults: dict[str, Any] = {"aspect": "auto", "origin": "upper"}
    if values.min() < 0 < values.max() and not options.keys() & {"norm", "vmin", "vmax"}:
        limit = float(np.abs(values).max())
        defaults |= {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit}
    # Smoothing would blur one column into the next, so rows beyond the pixels are averaged here.
    height, width = values.shape
    for axis, pixels in enumerate((ax.bbox.height, ax.bbox.width)):
        if values.shape[axis] > 2 * pixels:
            edges = np.linspace(0, values.shape[axis], int(pixels) + 1).astype(int)
            sums = np.add.reduceat(values, edges[:-1], axis, dtype=float)
            values = sums / np.expand_dims(np.diff(edges), 1 - axis)
    defaults |= {"interpolation": "nearest", "extent": (-0.5, width - 0.5, height - 0.5, -0.5)}
    picture = ax.imshow(values, **defaults | options)
    corner = ax.inset_axes((-_TREE_SHARE, 1.03, 0.025, _TREE_SHARE - 0.03))
    ax.figure.colorbar(picture, cax=corner).ax.tick_params(labelsize=style.FONT_SIZE)


def _name(axis: Axis, names: Any, order: np.ndarray, room: float) -> None:
    shown = order if len(order) <= room else order[:0]
    style.set_names(axis, [names[i] for i in shown], room)
    if not len(shown):
        axis.set_label_text(f"{len(order):,} {'rows' if axis.axis_name == 'y' else 'columns'}")
        axis.set_label_position("right" if axis.axis_name == "y" else "bottom")


def _draw_beside(ax: Axes, tree: Tree, clusters: np.ndarray | None, upright: bool) -> None:
    width = _TREE_SHARE
    if clusters is not None:
        width -= _STRIP_SHARE
        strip = ax.inset_axes((-_STRIP_SHARE, 0, 0.8 * _STRIP_SHARE, 1))
        paint = style.colors(clusters[tree.order, None])
        strip.imshow(paint, aspect="auto", origin="upper", interpolation="nearest")
        strip.set_axis_off()
    side = ax.inset_axes((0, 1, 1, width) if upright else (-_TREE_SHARE, 0, width, 1))
    draw_tree(side, tree, clusters, _MOST_BRANCHES, upright, spread=False)
    side.set_axis_off()
