"""The public entry points that reorder the leaves of a finished tree."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ._distance import MetricLike
from ._inputs import linkage_job
from ._linkage import check_room_to_order, ordered
from ._progress import ProgressLike
from ._values import check_values
from .trees.tree import check_tree


def order_leaves(
    Z: Any,
    y: Any,
    metric: MetricLike = "euclidean",
    *,
    backend: str | None = None,
    metric_params: Mapping[str, Any] | None = None,
    progress: ProgressLike = None,
) -> np.ndarray:
    """Flip branches so that the distances between neighbouring leaves have the least sum.

    Unlike SciPy's `optimal_leaf_ordering`, this finds the true optimum. It takes O(n³) time at
    worst, on all cores, and about 16 n² bytes.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
        A linkage matrix.
    y, metric, metric_params, progress
        As in `linkage`. They need not be the ones that made `Z`.
    backend : str, optional
        Computes the distances. The ordering runs on the CPU.

    Returns
    -------
    Z : ndarray of shape (n - 1, 4)
        A copy in which some rows have their first two columns swapped.

    Examples
    --------
    >>> from scipy.cluster.hierarchy import leaves_list, linkage
    >>> X = [[5.0], [0.0], [6.0], [1.0]]
    >>> leaves_list(order_leaves(linkage(X), X))
    array([2, 0, 3, 1], dtype=int32)
    """
    return _reorder(Z, y, metric, metric_params, False, backend, progress)


def optimal_leaf_ordering(Z: Any, y: Any, metric: MetricLike = "euclidean") -> np.ndarray:
    """SciPy's `optimal_leaf_ordering`, with the same result, in O(n³) time on all cores.

    Its order is often not the best one. `gpu_hclust.order_leaves` finds that, and sooner.
    """
    return _reorder(Z, y, metric, None, True, None, None)


def _reorder(
    Z: Any,
    y: Any,
    metric: MetricLike,
    params: Mapping[str, Any] | None,
    match_scipy: bool,
    backend: str | None,
    progress: ProgressLike,
) -> np.ndarray:
    tree = check_tree(Z)
    job = linkage_job(
        y,
        "single",
        metric,
        match_scipy=match_scipy,
        dtype="float64",
        metric_params=params,
        sample_weight=None,
    )
    if job.n != tree.n:
        raise ValueError(f"Z has {tree.n} leaves, but y describes {job.n} rows.")
    check_room_to_order(job)
    check_values(job)
    return ordered(tree.Z, job, backend, progress)
