"""Scores of nested cuts. Each is computed for the finest cut, then carried up the merges."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .. import backends
from .._arrays import host_floats
from .._job import Job, Plan
from .._planning import first_that_fits, ranked
from .._progress import Report, stage
from ..backends.cpu import costs
from ..trees.cuts import labels_after
from ..trees.tree import Tree
from ._distances import check_totals

_CELLS_PER_BLOCK = 1 << 20


class Cuts(NamedTuple):
    """The cuts from `finest` clusters up to one. Score arrays hold the value for k at index k."""

    #: Each row's cluster in the finest cut.
    groups: np.ndarray
    #: The merges that follow, each as (kept, absorbed).
    merges: list[tuple[int, int]]

    @property
    def finest(self) -> int:
        return len(self.merges) + 1

    def steps(self) -> Iterator[tuple[int, int, int]]:
        """Each merge, after the number of clusters that it leaves."""
        return ((self.finest - 1 - i, a, b) for i, (a, b) in enumerate(self.merges))


def nested_cuts(tree: Tree, count: int) -> Cuts:
    groups = labels_after(tree, np.array([tree.n - count]))[:, 0]
    later = tree.sequence[tree.n - count :]
    # A subtree goes by the group of its leftmost leaf, which its left child shares.
    kept, absorbed = (groups[tree.order[tree.starts[s[later]]]] for s in (tree.left, tree.right))
    return Cuts(groups, list(zip(kept.tolist(), absorbed.tolist(), strict=True)))


def smallest_sizes(cuts: Cuts) -> np.ndarray:
    sizes = np.bincount(cuts.groups)
    smallest = np.full(cuts.finest + 1, sizes.min())
    for k, a, b in cuts.steps():
        sizes[a], sizes[b] = sizes[a] + sizes[b], len(cuts.groups)
        smallest[k] = sizes.min()
    return smallest


@np.errstate(over="ignore", invalid="ignore")
def within_squares(X: Any, cuts: Cuts) -> np.ndarray:
    """The sum of squared Euclidean distances from the rows to their clusters' means."""
    from scipy.sparse import csc_array

    sizes, origin = np.bincount(cuts.groups), host_floats(X[0])
    step = max(1, _CELLS_PER_BLOCK // X.shape[1])

    def blocks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for i in range(0, len(X), step):
            yield cuts.groups[i : i + step], host_floats(X[i : i + step]) - origin

    means = np.zeros((cuts.finest, X.shape[1]))
    for groups, rows in blocks():
        members = (1 / sizes[groups], groups, np.arange(len(rows) + 1))
        means += csc_array(members, shape=(cuts.finest, len(rows))) @ rows
    finest = sum(np.square(rows - means[groups]).sum() for groups, rows in blocks())
    squares = np.full(cuts.finest + 1, finest)
    for k, a, b in cuts.steps():
        shift, share = means[b] - means[a], sizes[b] / (sizes[a] + sizes[b])
        squares[k] = squares[k + 1] + sizes[a] * share * (shift @ shift)
        means[a] += share * shift
        sizes[a] += sizes[b]
    return squares


def plan_silhouettes(job: Job, count: int, backend: str | None) -> Plan:
    """The pass costs what `pdist` does, but holds a sum per row and cluster, not a matrix."""
    sums = 8 * count * job.n
    host = sums + costs.host_bytes(job, stored=False) + 8 * min(count * job.n, _CELLS_PER_BLOCK)

    def resized(plan: Plan) -> Plan:
        device = plan.device_bytes and plan.device_bytes + 2 * sums + 16 * job.n
        return replace(plan, host_bytes=host, device_bytes=device)

    advice = "Lower the largest k, or pass sample_size."
    return first_that_fits(job, map(resized, ranked(job, backend)), "The silhouette pass", advice)


def silhouettes(job: Job, plan: Plan, cuts: Cuts, report: Report) -> np.ndarray:
    """Mean silhouettes. `cuts.groups` may be those of a sample, in which some are missing."""
    present, groups = np.unique(cuts.groups, return_inverse=True)
    share = 1 - min(0.5, 10 * cuts.finest / job.n)
    sums = backends.get(plan.backend).group_sums(job, groups, stage(report, 0, share))
    with np.errstate(all="ignore"):
        check_totals(job, sums.sum(axis=0))
    state = _Silhouette(sums, groups)
    slots = dict(zip(present.tolist(), range(len(present)), strict=True))
    scores = np.full(cuts.finest + 1, state.mean())
    for k, a, b in cuts.steps():
        if a in slots and b in slots:
            state.merge(slots[a], slots.pop(b))
        elif b in slots:
            slots[a] = slots.pop(b)
        scores[k] = state.mean() if len(slots) > 1 else np.nan
        report(1 - (1 - share) * k / cuts.finest)
    return scores if len(present) > 1 else scores * np.nan


class _Silhouette:
    """Each row's own cluster and the nearest other one, kept up to date through merges."""

    def __init__(self, sums: np.ndarray, groups: np.ndarray) -> None:
        self._sums, self._own, self._sizes = sums, groups, np.bincount(groups)
        self._rows, self._other = np.arange(len(groups)), np.empty_like(groups)
        self._search(self._rows)

    def merge(self, a: int, b: int) -> None:
        self._sums[a] += self._sums[b]
        self._sizes[a], self._sizes[b] = self._sizes[a] + self._sizes[b], 0
        self._own[self._own == b] = a
        # The union's mean lies between those of its parts, so it overtakes no third cluster.
        self._search(np.flatnonzero((self._other == a) | (self._other == b)))

    def mean(self) -> float:
        sizes = self._sizes[self._own]
        with np.errstate(invalid="ignore", divide="ignore"):
            inside = self._sums[self._own, self._rows] / (sizes - 1)
            outside = self._sums[self._other, self._rows] / self._sizes[self._other]
            values = (outside - inside) / np.maximum(inside, outside)
        return float(values.sum(where=np.isfinite(values)) / len(values))  # a lone row scores 0

    def _search(self, rows: np.ndarray) -> None:
        live = np.flatnonzero(self._sizes)
        step = max(1, _CELLS_PER_BLOCK // len(live))
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            means = self._sums[np.ix_(live, some)] / self._sizes[live, None]
            means[np.searchsorted(live, self._own[some]), np.arange(len(some))] = np.inf
            self._other[some] = live[means.argmin(axis=0)]
