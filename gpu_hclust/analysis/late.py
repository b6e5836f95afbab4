"""Rows and tiny groups that join the tree late."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..trees.tree import check_tree
from ._tables import Tabular

_ROWS_SHOWN = 8


@dataclass(frozen=True, repr=False, eq=False)
class Outliers(Tabular):
    """The result of `outliers`. It prints as a table.

    Attributes
    ----------
    groups : list of ndarray
        The rows of each listed group, the latest to join first.
    heights : ndarray
        The height at which each of those groups joins.
    scores : ndarray of shape (n,)
        That height for every row, listed or not.
    """

    groups: list[np.ndarray]
    heights: np.ndarray
    scores: np.ndarray

    @property
    def rows(self) -> np.ndarray:
        """The rows of all listed groups, in rank order."""
        return np.concatenate(self.groups)

    def _cells(self) -> list[list[str]]:
        cells = [["rank", "joins at", "size", "rows"]]
        for rank, (rows, height) in enumerate(zip(self.groups, self.heights, strict=True), 1):
            shown = ", ".join(map(str, rows[:_ROWS_SHOWN])) + ", ..." * (len(rows) > _ROWS_SHOWN)
            cells.append([str(rank), f"{height:.4g}", str(len(rows)), shown])
        return cells

    def _notes(self) -> list[str]:
        return [f"The median row joins at {np.median(self.scores):.4g}."]


def outliers(Z: Any, max_size: int | None = None, *, top: int = 10) -> Outliers:
    """Rank the rows and tiny groups by how late they join the rest.

    A row's score is the height at which it first belongs to a cluster of more than `max_size`
    rows. So a few odd rows that lie close together do not hide each other. This is a ranking, not
    a test: compare the heights with the median's.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
    max_size : int, optional
        The most rows in a tiny group. By default a twentieth of the rows, from 1 to 5.
    top : int
        The most groups to list.

    Examples
    --------
    >>> from gpu_hclust import linkage
    >>> X = [[0], [1], [2], [3], [4], [30], [31], [-12]]
    >>> outliers(linkage(X), max_size=2, top=2)
    rank  joins at  size  rows
       1        26     2  5, 6
       2        12     1     7
    The median row joins at 1.
    """
    tree = check_tree(Z)
    limit = min(5, max(1, tree.n // 20)) if max_size is None else max_size
    if not isinstance(limit, numbers.Integral) or not 1 <= limit < tree.n:
        raise ValueError(f"max_size must be an integer from 1 to {tree.n - 1}, not {max_size!r}.")
    if not isinstance(top, numbers.Integral) or top < 1:
        raise ValueError(f"top must be a positive integer, not {top!r}.")
    nodes = np.flatnonzero((tree.sizes <= limit) & (tree.sizes[tree.parents] > limit))
    nodes = nodes[np.argsort(tree.starts[nodes])]
    heights = tree.heights[tree.parents[nodes]]
    scores = np.repeat(heights, tree.sizes[nodes])[tree.starts[: tree.n]]
    ranked = np.lexsort((tree.sizes[nodes], -heights))[:top]
    return Outliers([np.sort(tree.leaves(node)) for node in nodes[ranked]], heights[ranked], scores)
