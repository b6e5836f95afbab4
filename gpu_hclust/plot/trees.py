"""Dendrograms of any size: only the top of a large tree is drawn."""

from __future__ import annotations

import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from ..analysis.suggestion import cut_ranges
from ..trees.cuts import cut
from ..trees.tree import Tree, check_tree
from . import style

_LEGEND_ENTRIES = 12


def dendrogram(
    Z: Any,
    n_clusters: int | None = None,
    *,
    height: float | None = None,
    clusters: Any = None,
    labels: Iterable[Any] | None = None,
    max_leaves: int | None = None,
    orientation: str = "top",
    ax: Axes | None = None,
) -> Axes:
    """Draw a tree, with a cut as a dashed line and its clusters in colour.

    If the leaves do not fit, the last merges are drawn, and each subtree below them becomes a
    triangle with its size in brackets.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
    n_clusters, height : optional
        A cut, as for `cut`. Cluster i is drawn in ``colors(i)``.
    clusters : array_like of shape (n,), optional
        Cluster labels to colour by instead, such as an estimator's `labels_`.
    labels : iterable of length n, optional
        The leaves' names; by default their row numbers.
    max_leaves : int, optional
        By default, as many as have room for their names.
    orientation : {"top", "left"}
        Where the root is. "left" suits long names.
    ax : Axes, optional
        By default, that of a new figure.

    Examples
    --------
    >>> Z = [[0, 1, 1.0, 2], [2, 3, 2.5, 3]]
    >>> ax = dendrogram(Z, 2, labels=["cat", "dog", "owl"])
    >>> [name.get_text() for name in ax.get_xticklabels()]
    ['owl', 'cat', 'dog']
    """
    tree = check_tree(Z)
    if orientation not in ("top", "left"):
        raise ValueError(f"orientation must be 'top' or 'left', not {orientation!r}.")
    if max_leaves is not None and not (isinstance(max_leaves, numbers.Integral) and max_leaves > 1):
        raise ValueError(f"max_leaves must be an integer from 2 up, not {max_leaves!r}.")
    upright, names = orientation == "top", style.names_of(labels, tree.n, "labels")
    clusters, level = checked_cut(tree, n_clusters, height, clusters)
    ax = style.axes(ax, (9, 4.5) if upright else (7, 7))
    room = style.room(ax, upright)
    most = max_leaves or (tree.n if tree.n <= room else max(2, 2 * room // 3))
    tips = draw_tree(ax, tree, clusters, most, upright, spread=True)

    leaf_axis, height_axis = (ax.xaxis, ax.yaxis) if upright else (ax.yaxis, ax.xaxis)
    named = tips if len(tips) <= room else tips[:0]
    texts = [names[t] if t < tree.n else f"({tree.sizes[t]:,})" for t in named]
    style.set_names(leaf_axis, texts, room)
    if len(tips) < tree.n:
        leaf_axis.set_label_text(
            f"{tree.n:,} rows; a triangle is a subtree, with its size in brackets"
        )
    height_axis.set_label_text("height")
    if not upright:
        ax.yaxis.tick_right()
        ax.yaxis.set_label_position("right")
    ax.spines[["top", "right", "bottom" if upright else "left"]].set_visible(False)
    if level is not None:
        (ax.axhline if upright else ax.axvline)(level, color="black", linestyle="--", linewidth=0.8)
    if clusters is not None:
        _legend(ax, clusters, upright)
    return ax


def checked_cut(
    tree: Tree, n_clusters: int | None, height: float | None, clusters: Any
) -> tuple[np.ndarray | None, float | None]:
    """Each row's cluster and the height of the line, where there is one."""
    if not all(level is None or isinstance(level, numbers.Real) for level in (n_clusters, height)):
        raise ValueError("A plot shows one cut: n_clusters and height must be single numbers.")
    if clusters is not None:
        clusters = np.asarray(clusters)
        if clusters.shape != (tree.n,) or clusters.dtype.kind not in "iu":
            raise ValueError(f"clusters must hold an integer label for each of {tree.n:,} rows.")
        if n_clusters is None and height is None:
            # Labels that come from a cut are runs of leaves, each of them a whole subtree.
            runs = 1 + np.count_nonzero(np.diff(clusters[tree.order]))
            kept = tree.n + tree.sequence[: tree.n - runs]
            n_clusters = int(runs) if _uniform(tree, clusters, kept).all() else None
    elif n_clusters is not None or height is not None:
        clusters = cut(tree.Z, n_clusters, height=height)
    if n_clusters is not None and 1 < n_clusters <= tree.n:
        height = float(cut_ranges(tree, np.array([n_clusters]))[0][0])
    return clusters, height


def draw_tree(
    ax: Axes, tree: Tree, clusters: np.ndarray | None, most: int, upright: bool, spread: bool
) -> np.ndarray:
    """Draw the last merges, and return the nodes that they end in, in order.

    With `spread` those stand at 0, 1, 2...; otherwise each stands in the middle of its leaves.
    """
    if not np.isfinite(tree.Z[:, 2]).all():
        raise ValueError("A tree with an infinite height cannot be drawn.")
    merges = tree.sequence[max(0, tree.n - most) :]
    nodes, left, right = tree.n + merges, tree.left[merges], tree.right[merges]
    tips = np.setdiff1d(np.concatenate([left, right]), nodes)
    tips = tips[np.argsort(tree.starts[tips])]
    x, y = np.empty(tree.root + 1), tree.heights
    x[tips] = np.arange(len(tips)) if spread else tree.starts[tips] + (tree.sizes[tips] - 1) / 2
    for node, a, b in zip(nodes.tolist(), left.tolist(), right.tolist(), strict=True):
        x[node] = (x[a] + x[b]) / 2

    def shapes(xs: list[np.ndarray], ys: list[np.ndarray]) -> Any:
        return np.transpose([xs, ys] if upright else [ys, xs], (2, 1, 0))

    # A stem has the colour of the node below it, so even a cluster of one row shows.
    ends, tops = np.concatenate([left, right]), np.concatenate([nodes, nodes])
    stems = shapes([x[ends], x[ends]], [y[ends], y[tops]])
    lines = [*stems, *shapes([x[left], x[right]], [y[nodes], y[nodes]])]
    width = 1.2 if len(tips) <= 100 else 0.6
    paint = _paint(tree, clusters, np.concatenate([ends, nodes]))
    ax.add_collection(
        LineCollection(lines, capstyle="projecting", colors=paint, linewidths=width, clip_on=False)
    )
    hidden = tips[tips >= tree.n]
    half, floor = 0.4 if spread else tree.sizes[hidden] / 2, np.zeros(len(hidden))
    triangles = shapes([x[hidden] - half, x[hidden], x[hidden] + half], [floor, y[hidden], floor])
    ax.add_collection(
        PolyCollection(triangles, color=_paint(tree, clusters, hidden), alpha=0.5, linewidths=0.5)
    )

    across = (-0.5, (len(tips) if spread else tree.n) - 0.5)
    along = (min(0.0, y[nodes].min()), 1.03 * max(0.0, y.max()) or 1.0)
    ax.set(xlim=across, ylim=along) if upright else ax.set(xlim=along[::-1], ylim=across[::-1])
    return tips


def _uniform(tree: Tree, clusters: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Whether all the leaves of each node are in one cluster."""
    runs = np.append(0, np.cumsum(np.diff(clusters[tree.order]) != 0))
    return runs[tree.starts[nodes]] == runs[tree.starts[nodes] + tree.sizes[nodes] - 1]


def _paint(tree: Tree, clusters: np.ndarray | None, nodes: np.ndarray) -> np.ndarray:
    paint = np.repeat(to_rgba_array(style.INK), len(nodes), axis=0)
    if clusters is not None:
        whole = _uniform(tree, clusters, nodes)
        paint[whole] = style.colors(clusters[tree.order[tree.starts[nodes[whole]]]])
    return paint


def _legend(ax: Axes, clusters: np.ndarray, upright: bool) -> None:
    found, sizes = np.unique(clusters, return_counts=True)
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_LEGEND_ENTRIES])
    handles = [
        Line2D([], [], color=color, linewidth=4, label=f"{label} ({size:,})")
        for label, size, color in zip(
            found[shown], sizes[shown], style.colors(found[shown]), strict=True
        )
    ]
    title = "cluster (rows)" if len(shown) == len(found) else f"largest of {len(found):,}"
    ax.legend(
        handles=handles,
        title=title,
        loc="upper left" if upright else "upper right",
        bbox_to_anchor=(1, 1) if upright else (0, 1),
        frameon=False,
        handlelength=1,
        fontsize=style.FONT_SIZE,
        title_fontsize=style.FONT_SIZE,
    )
