"""Assign new rows to fitted clusters: each goes where the linkage puts it closest."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from ..kernels.formulas.methods import METHODS
from ..trees.tree import check_tree

#: Distances from a block of new rows to all fitted rows.
Between = Callable[[np.ndarray], np.ndarray]

_CELLS_PER_BLOCK = 1 << 20
_TERMS_PER_BLOCK = 1 << 27  # about 0.1 s, so that Ctrl-C is seen
_REDUCTIONS: dict[str, Any] = {"single": np.minimum, "complete": np.maximum}


def leaf_shares(linkage: str, Z: Any, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """How much each row counts within its cluster. Each cluster's shares add up to 1."""
    if linkage in ("weighted", "median"):  # each merge gives its two sides the same say
        depths = check_tree(Z).depths[: len(labels)]
        shallowest = np.full(labels.max() + 1, len(labels))
        np.minimum.at(shallowest, labels, depths)
        weights = np.ldexp(1.0, shallowest[labels] - depths)
    return weights / np.bincount(labels, weights)[labels]


def nearest_centre(
    X: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    shares: np.ndarray,
    sizes: np.ndarray | None,
    params: dict[str, Any],
) -> np.ndarray:
    """With `sizes`, by Ward's cost of adding one row; else by the plain distance to the centre."""
    from scipy.sparse import csr_array

    centres = csr_array((shares, (labels, np.arange(len(labels))))) @ rows
    scale = 1.0 if sizes is None else sizes / (sizes + 1)
    return by_blocks(X, len(centres), lambda x: cdist(x, centres, "sqeuclidean", **params) * scale)


def nearest_by_rows(
    X: np.ndarray, between: Between, linkage: str, labels: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """By the least, the greatest or the mean distance to a cluster's rows."""
    assert not METHODS[linkage].euclidean
    order = np.argsort(labels, kind="stable")
    starts = np.searchsorted(labels[order], np.arange(labels.max() + 1))

    def costs(block: np.ndarray) -> np.ndarray:
        distances = between(block) if linkage in _REDUCTIONS else between(block) * shares
        return _REDUCTIONS.get(linkage, np.add).reduceat(distances[:, order], starts, axis=1)

    return by_blocks(X, len(labels), costs)


def by_blocks(X: np.ndarray, width: int, costs: Between) -> np.ndarray:
    step = max(1, min(_CELLS_PER_BLOCK, _TERMS_PER_BLOCK // X.shape[1]) // width)
    labels = np.empty(len(X), np.intp)
    for i in range(0, len(X), step):
        with np.errstate(all="ignore"):
            block = costs(X[i : i + step])
        undefined = ~np.isfinite(block.min(axis=1))
        if undefined.any():
            raise ValueError(f"Row {i + undefined.argmax()} has no finite distance to a cluster.")
        labels[i : i + step] = block.argmin(axis=1)
    return labels
