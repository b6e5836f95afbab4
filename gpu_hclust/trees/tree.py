"""A caller's linkage matrix, checked and copied, with the views that its users share."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._arrays import as_array, to_host
from ..kernels.cpu import walks


@dataclass(frozen=True, eq=False)
class Tree:
    """A valid tree. Nodes 0 to n - 1 are leaves; merge k joins two nodes into node n + k.

    Arrays "by node" have 2n - 1 entries, and arrays "by merge" n - 1.
    """

    #: A C-ordered float64 copy.
    Z: np.ndarray
    #: By merge: the children, as indices.
    left: np.ndarray
    right: np.ndarray

    @property
    def n(self) -> int:
        return len(self.Z) + 1

    @property
    def root(self) -> int:
        return 2 * len(self.Z)

    @cached_property
    def heights(self) -> np.ndarray:
        """By node; 0 for a leaf."""
        return np.concatenate([np.zeros(self.n), self.Z[:, 2]])

    @cached_property
    def sizes(self) -> np.ndarray:
        """By node: the number of leaves."""
        return np.concatenate([np.ones(self.n, np.intp), self.Z[:, 3].astype(np.intp)])

    @cached_property
    def parents(self) -> np.ndarray:
        """By node; the root is its own parent."""
        parents = np.full(self.root + 1, self.root)
        parents[self.left] = parents[self.right] = np.arange(self.n, self.root + 1)
        return parents

    @cached_property
    def starts(self) -> np.ndarray:
        """By node: where its leaves begin in `order`. A leaf's start is its position."""
        offsets = np.zeros(self.root + 1, np.intp)
        offsets[self.right] = self.sizes[self.left]
        return self.path_sums(offsets)

    @cached_property
    def order(self) -> np.ndarray:
        """The leaves from left to right, as `leaves_list` gives them."""
        order = np.empty(self.n, np.intp)
        order[self.starts[: self.n]] = np.arange(self.n)
        return order

    @cached_property
    def depths(self) -> np.ndarray:
        """By node: the number of edges up to the root."""
        return self.path_sums(np.ones(self.root + 1, np.intp)) - 1

    @cached_property
    def peaks(self) -> np.ndarray:
        """By merge: the greatest height at or below it. Unlike heights, these never invert."""
        if self._ascends:
            return self.Z[:, 2].copy()
        heights = np.concatenate([np.full(self.n, -np.inf), self.Z[:, 2]])
        return self.subtree_maxima(heights)[self.n :]

    @cached_property
    def sequence(self) -> np.ndarray:
        """The merges from first to last. For a tree that `linkage` made, that is row order."""
        return np.arange(self.n - 1) if self._ascends else np.argsort(self.peaks, kind="stable")

    @property
    def levels(self) -> np.ndarray:
        """The peaks in that sequence, which is ascending order."""
        return self.peaks if self._ascends else self.peaks[self.sequence]

    @cached_property
    def _ascends(self) -> bool:
        return not np.count_nonzero(self.Z[:-1, 2] > self.Z[1:, 2])

    def leaves(self, node: int) -> np.ndarray:
        """The leaves under a node, from left to right."""
        return self.order[self.starts[node] : self.starts[node] + self.sizes[node]]

    def subtree_sums(self, values: np.ndarray) -> np.ndarray:
        """By node: the sum of `values`, by node too, over the node and all below it."""
        return self._walk(walks.sum_upwards, values)

    def subtree_maxima(self, values: np.ndarray) -> np.ndarray:
        """By node: the maximum of `values` over the node and all below it."""
        return self._walk(walks.max_upwards, values)

    def path_sums(self, values: np.ndarray) -> np.ndarray:
        """By node: the sum of `values` over the node and all above it."""
        return self._walk(walks.sum_downwards, values)

    def _walk(self, walk: Any, values: np.ndarray) -> np.ndarray:
        if values.shape != (self.root + 1,):
            raise ValueError(f"Expected one value for each of {self.root + 1} nodes.")
        values = values.astype(np.float64 if values.dtype.kind == "f" else np.intp)
        walk(self.left, self.right, values)
        return values


def check_tree(Z: Any, *, recount: bool = False) -> Tree:
    """Copy `Z`, or raise `ValueError` naming the first row that keeps it from being a tree.

    Heights may be negative, infinite or out of order. With `recount`, the fourth column is
    computed afresh rather than checked.
    """
    Z = np.array(to_host(as_array(Z)), dtype=np.float64, order="C")
    if Z.ndim != 2 or Z.shape[1] != 4 or not len(Z):
        raise ValueError(
            f"A linkage matrix has 4 columns and a row for each merge, but Z has shape {Z.shape}."
        )
    n, ids = len(Z) + 1, np.ascontiguousarray(Z[:, :2].T)
    _refuse(ids != np.abs(np.floor(ids)), Z, "has a negative or fractional index")
    _refuse(ids >= np.arange(n, 2 * n - 1.0), Z, "uses a cluster before it is formed")
    _refuse(np.isnan(Z[:, 2]), Z, "has no height")
    children = ids.astype(np.intp)
    uses = np.bincount(children.ravel())
    if np.count_nonzero(uses) < children.size:
        _refuse(uses[children] > 1, Z, "uses a cluster that is used more than once")
    tree = Tree(Z, children[0], children[1])
    if recount:
        Z[:, 3] = tree.subtree_sums(np.arange(2 * n - 1) < n)[n:]
        return tree
    sizes = np.empty(2 * n - 1)
    sizes[:n], sizes[n:] = 1.0, Z[:, 3]
    _refuse(sizes[n:] > n, Z, "has excessive observations in its cluster")
    _refuse(sizes[n:] != sizes[tree.left] + sizes[tree.right], Z, "has the wrong count")
    return tree


def _refuse(faulty: np.ndarray, Z: np.ndarray, fault: str) -> None:
    if np.count_nonzero(faulty):
        row = int(np.atleast_2d(faulty).any(axis=0).argmax())
        raise ValueError(f"Z is not a valid linkage matrix: row {row}, {Z[row].tolist()}, {fault}.")
