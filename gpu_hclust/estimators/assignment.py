"""Assign new rows to fitted clusters: each goes where the linkage puts it closest."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from ..kernels.formulas.methods import METHODS
from ..trees.tree import check_tree
from .screens import REDUCTIONS, screened_centres

#: Distances from a block of new rows to all fitted rows.
Between = Callable[[np.ndarray], np.ndarray]

_CELLS_PER_BLOCK = 1 << 20
_TERMS_PER_BLOCK = 1 << 27  # about 0.1 s, so that Ctrl-C is seen


def leaf_shares(linkage: str, Z: Any, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """How much each row counts within its cluster. Each cluster's shares add up to 1."""
    if linkage in ("weighted", "median"):  # each merge gives its two sides the same say
        depths = check_tree(Z).depths[: len(labels)]
        shallowest = np.full(labels.max() + 1, len(labels))
        np.minimum.at(shallowest, labels, depths)
        weights = np.ldexp(1.0, shallowest[labels] - depths)
    return weights / np.bincount(labels, weights)[labels]


class Centres:
    """The clusters' centres, and the labels of the rows that they were computed for."""

    def __init__(
        self, rows: np.ndarray, labels: np.ndarray, shares: np.ndarray, sizes: np.ndarray | None
    ) -> None:
        from scipy.sparse import csc_array

        self.labels = labels
        self._centres = csc_array((shares, labels, np.arange(len(labels) + 1))) @ rows
        self._scales = np.ones(len(self._centres)) if sizes is None else sizes / (sizes + 1)

    def nearest(self, X: np.ndarray, params: dict[str, Any]) -> np.ndarray:
        """Given `sizes`, by Ward's cost of adding one row; else by the distance to the centre."""
        centres, scales = self._centres.astype(float, copy=False), self._scales

        def costs(block: np.ndarray) -> np.ndarray:
            return cdist(block, centres, "sqeuclidean", **params) * scales

        known = None if params else screened_centres(X, centres, scales)
        return by_blocks(X, len(centres), costs, known)


def nearest_by_rows(
    X: np.ndarray,
    between: Between,
    linkage: str,
    labels: np.ndarray,
    shares: np.ndarray,
    known: np.ndarray | None,
) -> np.ndarray:
    """By the least, the greatest or the mean distance to a cluster's rows."""
    assert not METHODS[linkage].euclidean
    if known is not None and known.min() >= 0:
        return known
    order = np.argsort(labels, kind="stable")
    starts = np.searchsorted(labels[order], np.arange(labels.max() + 1))

    def costs(block: np.ndarray) -> np.ndarray:
        distances = between(block) if linkage in REDUCTIONS else between(block) * shares
        return REDUCTIONS.get(linkage, np.add).reduceat(distances[:, order], starts, axis=1)

    return by_blocks(X, len(labels), costs, known)


def by_blocks(
    X: np.ndarray, width: int, costs: Between, known: np.ndarray | None = None
) -> np.ndarray:
    """The cheapest cluster of each row. Of `known`, only the labels that are -1 are filled in."""
    step = max(1, min(_CELLS_PER_BLOCK, _TERMS_PER_BLOCK // X.shape[1]) // width)
    labels = np.full(len(X), -1) if known is None else known
    left = np.flatnonzero(labels < 0)
    for i in range(0, len(left), step):
        some = left[i : i + step]
        with np.errstate(all="ignore"):
            block = costs(X[i : i + step] if known is None else X[some])
        undefined = ~np.isfinite(block.min(axis=1))
        if undefined.any():
            raise ValueError(f"Row {some[undefined.argmax()]} has no finite distance to a cluster.")
        labels[some] = block.argmin(axis=1)
    return labels
