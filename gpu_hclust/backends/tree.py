"""Sort and label an engine's raw merges into SciPy's Z."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from ..kernels.formulas.methods import Method


def to_linkage(pairs: np.ndarray, heights: np.ndarray, method: Method) -> np.ndarray:
    """`pairs[k]` holds one input row from each cluster of merge k, in the order of merging."""
    order = heights.argsort(kind="stable") if method.monotone else np.arange(len(heights))
    return _labeller()(np.ascontiguousarray(pairs, dtype=np.int64), heights, order, method.sided)


@functools.cache
def _labeller() -> Callable[..., np.ndarray]:
    """Imported late, as it loads numba, and once, as even a repeated import slows a small job."""
    from ..kernels.cpu.union import label

    return label
