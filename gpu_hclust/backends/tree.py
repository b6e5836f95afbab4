"""Sort and label an engine's raw merges into SciPy's Z."""

from __future__ import annotations

import numpy as np

from ..kernels.formulas.methods import Method


def to_linkage(pairs: np.ndarray, heights: np.ndarray, method: Method) -> np.ndarray:
    """`pairs[k]` holds one input row from each cluster of merge k, in the order of merging."""
    from ..kernels.cpu.union import label

    order = heights.argsort(kind="stable") if method.monotone else np.arange(len(heights))
    return label(np.ascontiguousarray(pairs, dtype=np.int64), heights, order, method.sided)
