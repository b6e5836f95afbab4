"""How many clusters a tree holds."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._arrays import located
from .._distance import MetricLike
from .._job import Job
from .._progress import Progress, ProgressLike
from .._values import check_values
from ..trees.tree import Tree, check_tree
from . import criteria
from ._distances import distance_job
from ._tables import Tabular

#: Under these metrics, a sum of squares measures what the tree was built on.
_EUCLIDEAN = ("euclidean", "sqeuclidean")
_COLUMNS = (  # attribute, heading, format, the criterion that is marked in it
    ("ks", "k", "d", None),
    ("height", "height", ".4g", None),
    ("gap", "gap", ".4g", None),
    ("relative_gap", "relative gap", ".1%", "gap"),
    ("silhouette", "silhouette", ".4f", "silhouette"),
    ("wcss", "within SS", ".6g", "elbow"),
    ("smallest", "smallest", ",d", None),
)


@dataclass(frozen=True, repr=False, eq=False)
class Suggestion(Tabular):
    """The result of `suggest_k`. It prints as a table; each array has one value per k.

    Attributes
    ----------
    k : int
        The suggested number of clusters.
    reason : str
        The rule that led to `k`.
    picks : dict
        The k that "gap", "silhouette" and "elbow" each prefer, for those that have one.
    ks : ndarray
    height, gap, relative_gap : ndarray
        The middle and the length of the range of heights at which a cut gives k clusters, and
        that length as a share of the range's top.
    silhouette, wcss : ndarray or None
        The mean silhouette, given `X`; the within-cluster sum of squares, given dense rows.
    smallest : ndarray
        The rows in the smallest cluster.
    """

    k: int
    reason: str
    picks: dict[str, int]
    ks: np.ndarray
    height: np.ndarray
    gap: np.ndarray
    relative_gap: np.ndarray
    silhouette: np.ndarray | None
    wcss: np.ndarray | None
    smallest: np.ndarray

    def to_dict(self) -> dict[str, np.ndarray]:
        """The table's columns, as `pandas.DataFrame` takes them."""
        columns = {"k" if name == "ks" else name: getattr(self, name) for name, *_ in _COLUMNS}
        return {name: values for name, values in columns.items() if values is not None}

    def _cells(self) -> list[list[str]]:
        columns = []
        for name, heading, spec, criterion in _COLUMNS:
            if (values := getattr(self, name)) is not None:
                marks = np.where(
                    self.ks == self.picks.get(criterion or "", 0), "*", " " * bool(criterion)
                )
                cells = [format(v, spec) + mark for v, mark in zip(values, marks, strict=True)]
                columns.append([heading + " " * bool(criterion), *cells])
        return [list(row) for row in zip(*columns, strict=True)]

    def _notes(self) -> list[str]:
        picks = ", ".join(f"{criterion} {k}" for criterion, k in self.picks.items())
        notes = [f"* Picks: {picks}.", f"k = {self.k}: {self.reason}."]
        if self.smallest[self.ks == self.k][0] == 1:
            notes.append("A cluster of that cut is one row: see outliers, and min_size in cut.")
        return notes


def suggest_k(
    Z: Any,
    X: Any = None,
    ks: Iterable[int] = range(2, 21),
    metric: MetricLike = "euclidean",
    *,
    metric_params: Mapping[str, Any] | None = None,
    sample_size: int | None = None,
    backend: str | None = None,
    progress: ProgressLike = None,
) -> Suggestion:
    """Score the cuts of a tree into k clusters, and suggest one.

    Three criteria each pick a k: the widest relative gap between merge heights, the best mean
    silhouette, and the elbow of the within-cluster sum of squares on a log scale. If the gap and
    the elbow agree and the metric is Euclidean, that k is suggested; otherwise the silhouette's
    is. Without `X` it is the gap's. The gap and the elbow consider k up to n / 2.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
    X : array_like, optional
        The observations or distances that `Z` was built from.
    ks : iterable of int
        The numbers of clusters to score, from 2. Those above n - 1 are left out.
    metric, metric_params
        Those that `Z` was built with.
    sample_size : int, optional
        Estimate the silhouettes from this many observations, drawn with a fixed seed. By default
        they are exact, from one pass over all n² distances, which are not stored.
    backend, progress
        As for `linkage`.

    Examples
    --------
    >>> from gpu_hclust import linkage
    >>> X = [[0], [1], [2], [20], [21], [22], [50], [52]]
    >>> suggest_k(linkage(X, "average"), X, ks=[2, 3, 4])
    k  height  gap  relative gap   silhouette   within SS   smallest
    2      30   20         50.0%       0.7366         606          2
    3      11   18         90.0%*      0.9332*          6*         2
    4    1.75  0.5         25.0%       0.6999           4          1
    * Picks: gap 3, silhouette 3, elbow 3.
    k = 3: the gap and the elbow agree.
    """
    tree = check_tree(Z)
    counts = _checked_counts(ks, tree.n)
    cuts = criteria.nested_cuts(tree, int(counts[-1]))
    height, gap, relative = cut_ranges(tree, counts)
    # Towards n clusters, heights and squares fall to zero however the rows lie.
    modest = counts[counts <= max(counts[0], tree.n // 2)]
    picks = {"gap": int(modest[relative[: len(modest)].argmax()])}
    silhouette = wcss = None
    euclidean = False
    if X is not None:
        job = distance_job(X, metric, metric_params)
        if job.n != tree.n:
            raise ValueError(f"Z is a tree of {tree.n:,} rows, but X has {job.n:,}.")
        silhouette = _silhouettes(job, cuts, sample_size, backend, progress)[counts]
        if not np.isnan(silhouette).all():
            picks["silhouette"] = int(counts[np.nanargmax(silhouette)])
        if job.distance and not job.sparse:
            squares = criteria.within_squares(job.data, cuts)
            wcss, euclidean = squares[counts], job.distance.spec in _EUCLIDEAN
            picks |= _elbow(squares, modest)
    smallest = criteria.smallest_sizes(cuts)[counts]
    k, reason = _decide(picks, euclidean)
    return Suggestion(k, reason, picks, counts, height, gap, relative, silhouette, wcss, smallest)


def cut_ranges(tree: Tree, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each count from 2 to n: the middle, length and relative length of its heights."""
    peaks = tree.levels
    upper, lower = peaks[tree.n - counts], np.append(min(0, peaks[0]), peaks)[tree.n - counts]
    with np.errstate(invalid="ignore", divide="ignore"):
        relative = np.where(upper > np.maximum(lower, 0), 1 - np.maximum(lower, 0) / upper, 0.0)
        return lower / 2 + upper / 2, upper - lower, relative


def _checked_counts(ks: Iterable[int], n: int) -> np.ndarray:
    counts = np.array(list(ks)) if isinstance(ks, Iterable) else np.empty(0)
    if counts.ndim != 1 or counts.dtype.kind not in "iu" or counts.min() < 2:
        raise ValueError(f"ks must hold integers from 2 up, such as range(2, 21), not {ks!r}.")
    if counts.min() >= n:
        raise ValueError(f"A tree of {n} rows has no cut to score at k = {counts.min()} or more.")
    return np.unique(counts[counts < n]).astype(np.intp)


def _silhouettes(
    job: Job, cuts: criteria.Cuts, size: int | None, backend: str | None, progress: ProgressLike
) -> np.ndarray:
    if size is not None and (not isinstance(size, numbers.Integral) or size < 3):
        raise ValueError(f"sample_size must be an integer from 3 up, not {size!r}.")
    if size is not None and job.distance is None:
        raise ValueError("sample_size has no effect on distances that are already computed.")
    plan = criteria.plan_silhouettes(
        replace(job, n=min(job.n, size or job.n)), cuts.finest, backend
    )
    check_values(job)
    if job.distance and size and size < job.n:
        rows = np.sort(np.random.default_rng(0).choice(job.n, size, replace=False))
        distance = replace(job.distance, params=job.distance.estimated_params(job.data))
        with located(job.data):
            job = replace(job, data=job.data[rows], n=size, distance=distance)
        cuts = cuts._replace(groups=cuts.groups[rows])
    with Progress(progress, "silhouettes") as report:
        return criteria.silhouettes(job, plan, cuts, report)


def _elbow(squares: np.ndarray, counts: np.ndarray) -> dict[str, int]:
    """The k farthest below the line from k = 1 to the last k, if any is below it."""
    if len(counts) < 2 or not 0 < squares[1] < np.inf:
        return {}
    logs = np.log(np.maximum(squares / squares[1], 1e-20))  # below that lies only rounding
    depths = logs[-1] * ((counts - 1) / (counts[-1] - 1)) - logs[counts]
    return {"elbow": int(counts[depths.argmax()])} if depths.max() > 0 else {}


def _decide(picks: dict[str, int], euclidean: bool) -> tuple[int, str]:
    if "silhouette" not in picks:
        return picks["gap"], "the widest relative gap, as there are no silhouettes"
    if not euclidean:
        return picks["silhouette"], "the best silhouette, as sums of squares do not apply here"
    if picks["gap"] == picks.get("elbow"):
        return picks["gap"], "the gap and the elbow agree"
    return picks["silhouette"], "the best silhouette, as the gap and the elbow do not agree"
