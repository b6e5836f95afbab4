"""Cophenetic distances, written a whole row at a time."""

from __future__ import annotations

import numpy as np

from .jit import kernel


@kernel
def fill_rows(
    steps: np.ndarray, heights: np.ndarray, positions: np.ndarray, row: np.ndarray, out: np.ndarray
) -> None:
    """Walk down and along the tree, keeping each position's height from the current leaf in `row`.

    A step holds the node that is entered and its sibling's positions: only their heights change.
    """
    n = len(positions)
    for k in range(len(steps)):
        node = steps[k, 0]
        row[steps[k, 1] : steps[k, 2]] = heights[k]
        if node < n:
            later, target = positions[node + 1 :], out[node * n - node * (node + 1) // 2 :]
            for j in range(len(later)):
                target[j] = row[later[j]]
