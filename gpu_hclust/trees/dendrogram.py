"""SciPy's `dendrogram`, laid out without recursion and drawn by SciPy's own code."""

from __future__ import annotations

import itertools
import math
import numbers
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .._arrays import as_array, to_host
from .scipy_parts import scipy_part
from .tree import Tree, check_tree

_SPACING = 10.0
_ENTER, _BETWEEN, _LEAVE = range(3)


class _Layout(NamedTuple):
    #: The nodes drawn as leaves, from left to right.
    leaves: list[int]
    #: The nodes drawn as links, children first, and the links' corners and colours.
    links: list[int]
    icoord: list[list[float]]
    dcoord: list[list[float]]
    colors: list[str]


def dendrogram(
    Z: Any,
    p: float = 30,
    truncate_mode: str | None = None,
    color_threshold: Any = None,
    get_leaves: bool = True,
    orientation: str = "top",
    labels: Any = None,
    count_sort: bool | str = False,
    distance_sort: bool | str = False,
    show_leaf_counts: bool = True,
    no_plot: bool = False,
    no_labels: bool = False,
    leaf_font_size: float | None = None,
    leaf_rotation: float | None = None,
    leaf_label_func: Callable[[int], Any] | None = None,
    show_contracted: bool = False,
    link_color_func: Callable[[int], str] | None = None,
    ax: Any = None,
    above_threshold_color: str = "C0",
) -> dict[str, Any]:
    """Plot a tree of any depth. The arguments, the picture and the result are SciPy's.

    Examples
    --------
    >>> dendrogram([[0, 1, 1.0, 2], [2, 3, 2.5, 3]], labels=["a", "b", "c"], no_plot=True)["ivl"]
    ['c', 'a', 'b']
    """
    if orientation not in ("top", "left", "bottom", "right"):
        raise ValueError("orientation must be one of 'top', 'left', 'bottom', or 'right'")
    # Callers put numbers of their own in the last column, to sort by or to show.
    Z = to_host(as_array(Z))
    tree = check_tree(Z, recount=True)
    counts, top = np.concatenate([np.ones(tree.n), Z[:, 3]]), tree.Z[:, 2].max()
    if color_threshold is None or (
        isinstance(color_threshold, str) and color_threshold == "default"
    ):
        color_threshold = 0.7 * top
    elif not hasattr(color_threshold, "__float__"):
        raise TypeError(f"color_threshold must be a number or None, not {color_threshold!r}.")
    names = _names(labels, tree.n)
    swapped = _swapped(tree, counts, count_sort, distance_sort)
    colors = _colors(color_threshold, above_threshold_color)
    layout = _lay_out(tree, _drawn_as_link(tree, truncate_mode, p), swapped, colors)
    if link_color_func is not None:
        layout.colors[:] = map(link_color_func, layout.links)
        if not all(isinstance(color, str) for color in layout.colors):
            raise TypeError("link_color_func must return a matplotlib color string!")

    def label(node: int) -> Any:
        if node < tree.n:
            return str(node) if names is None else names[node]
        return f"({int(counts[node])})" if show_leaf_counts else ""

    ivl = list(map(leaf_label_func or label, layout.leaves))
    if not no_plot:
        scipy_part("_plot_dendrogram")(
            *(layout.icoord, layout.dcoord, ivl, p, tree.n, top, orientation, no_labels),
            layout.colors,
            leaf_font_size=leaf_font_size,
            leaf_rotation=leaf_rotation,
            contraction_marks=list(_marks(tree, layout.leaves)) if show_contracted else None,
            ax=ax,
            above_threshold_color=above_threshold_color,
        )
    result = {
        "icoord": layout.icoord,
        "dcoord": layout.dcoord,
        "ivl": ivl,
        "leaves": layout.leaves,
        "color_list": layout.colors,
    }
    leaf_colors = scipy_part("_get_leaves_color_list")(result)
    return result | {
        "leaves": layout.leaves if get_leaves else None,
        "leaves_color_list": leaf_colors,
    }


def _names(labels: Any, n: int) -> list[Any] | None:
    names = None if labels is None else list(labels)
    if names is not None and len(names) != n:
        raise ValueError("Dimensions of Z and labels must be consistent.")
    return names


def _drawn_as_link(tree: Tree, mode: str | None, p: Any) -> np.ndarray:
    """By node: whether its children are shown, if it is reached."""
    if not isinstance(p, numbers.Real):
        raise TypeError("The second argument must be a number")
    if mode not in ("lastp", "mtica", "level", "none", None):
        raise ValueError("Invalid truncation mode.")
    if not math.isfinite(p):
        raise ValueError(f"p must be finite, not {p}.")
    nodes, p = np.arange(tree.root + 1), int(float(p))
    if mode == "lastp" and p:
        return nodes >= max(tree.n, 2 * tree.n - p)
    if mode in ("level", "mtica") and p > 0:  # SciPy never folds the first merge
        return (nodes == tree.n) | ((nodes > tree.n) & (tree.depths <= p))
    return nodes >= tree.n


def _swapped(tree: Tree, counts: np.ndarray, count_sort: Any, distance_sort: Any) -> np.ndarray:
    """By merge: whether its second child is drawn first."""
    for direction, keys in ((count_sort, counts), (distance_sort, tree.heights)):
        if direction is True or direction in ("ascending", "descending"):
            return (keys[tree.left] > keys[tree.right]) != (direction == "descending")
    return np.zeros(tree.n - 1, bool)


def _colors(threshold: float, above: str) -> Callable[[float], str]:
    """Colours links from left to right: each run below the threshold takes the next colour."""
    palette, current = itertools.cycle(scipy_part("_link_line_colors")), None

    def color(height: float) -> str:
        nonlocal current
        if height >= threshold or threshold <= 0:
            current = None
            return above
        if current is None:
            current = next(palette)
        return current

    return color


def _lay_out(
    tree: Tree, is_link: np.ndarray, swapped: np.ndarray, color: Callable[[float], str]
) -> _Layout:
    first = np.where(swapped, tree.right, tree.left).tolist()
    second = np.where(swapped, tree.left, tree.right).tolist()
    n, heights, linked = tree.n, tree.heights.tolist(), is_link.tolist()
    layout, colors = _Layout([], [], [], [], []), []
    tips: list[tuple[float, float]] = []  # the tops of the subtrees that wait for their parents
    pending = [(tree.root, _ENTER)]
    while pending:
        node, step = pending.pop()
        if not linked[node]:
            tips.append((_SPACING * (len(layout.leaves) + 0.5), 0.0))
            layout.leaves.append(node)
        elif step == _ENTER:
            pending += (node, _BETWEEN), (first[node - n], _ENTER)
        elif step == _BETWEEN:
            colors.append(color(heights[node]))
            pending += (node, _LEAVE), (second[node - n], _ENTER)
        else:
            (x2, y2), (x1, y1), height = tips.pop(), tips.pop(), heights[node]
            layout.links.append(node)
            layout.icoord.append([x1, x1, x2, x2])
            layout.dcoord.append([y1, height, height, y2])
            layout.colors.append(colors.pop())
            tips.append(((x1 + x2) / 2, height))
    return layout


def _marks(tree: Tree, leaves: list[int]) -> Iterator[tuple[float, float]]:
    """Where to mark the merges that are hidden inside the drawn leaves."""
    for place, leaf in enumerate(leaves):
        pending = [leaf]
        while pending:
            if (node := pending.pop()) >= tree.n:
                pending += tree.right[node - tree.n], tree.left[node - tree.n]
                if node != leaf:
                    yield _SPACING * (place + 0.5), tree.heights[node]
