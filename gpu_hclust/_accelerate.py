"""Send SciPy's and scikit-learn's calls here, without a change to the code that makes them."""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

import numpy as np

from . import _express
from ._inputs import pdist_job
from ._linkage import pdist

Function = Callable[..., Any]

_HIERARCHY = (
    *("linkage", "single", "complete", "average", "weighted", "centroid", "median", "ward"),
    *("fclusterdata", "cut_tree", "cophenet", "dendrogram", "optimal_leaf_ordering"),
)
_SKLEARN = "sklearn.cluster"
# Up to this many terms, SciPy's pdist is over before ours is planned.
_FEW_TERMS = 2_000_000


@contextmanager
def accelerate() -> Iterator[None]:
    """Inside the block, SciPy's and scikit-learn's hierarchical clustering runs on our backends.

    It replaces SciPy's `pdist`, the functions of `scipy.cluster.hierarchy` that
    `gpu_hclust.hierarchy` improves on, and scikit-learn's tree builder, for all threads. Blocks
    may nest, and the originals return when the last one ends. A name that was imported before, by
    ``from scipy.cluster.hierarchy import linkage``, stays SciPy's.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.cluster import hierarchy
    >>> with accelerate():  # too deep for SciPy's own dendrogram
    ...     Z = hierarchy.linkage(np.zeros((1200, 2)), "ward")
    ...     len(hierarchy.dendrogram(Z, no_plot=True)["leaves"])
    1200
    """
    _patches.acquire()
    try:
        yield
    finally:
        _patches.release()


class _Patches:
    """The replacements in force. It is also an import hook, for scikit-learn's late arrival."""

    def __init__(self) -> None:
        self.users, self._lock = 0, threading.RLock()
        self._replaced: list[tuple[ModuleType, str, Function]] = []

    def acquire(self) -> None:
        from scipy.cluster import hierarchy as theirs
        from scipy.spatial import distance

        from . import hierarchy as ours

        with self._lock:
            self.users += 1
            if self.users > 1:
                return
            for name in _HIERARCHY:
                self._replace(theirs, name, getattr(ours, name))
            self._replace(distance, "pdist", _pdist)
            # Importing scikit-learn now would cost a second to a program that never uses it.
            sys.meta_path.insert(0, self)
            self._replace_in_sklearn()

    def release(self) -> None:
        with self._lock:
            self.users -= 1
            if not self.users:
                while self._replaced:
                    setattr(*self._replaced.pop())
                sys.meta_path.remove(self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name == _SKLEARN else None
        if spec:
            execute = spec.loader.exec_module

            def execute_and_replace(module: ModuleType) -> None:
                execute(module)
                self._replace_in_sklearn()

            spec.loader.exec_module = execute_and_replace
        return spec

    def _replace_in_sklearn(self) -> None:
        """Its other builders look up SciPy's functions at each call, so they come here anyway."""
        module = sys.modules.get(f"{_SKLEARN}._agglomerative")
        with self._lock:
            if module and self.users:
                self._replace(module, "linkage_tree", _linkage_tree)

    def _replace(self, module: ModuleType, name: str, ours: Function) -> None:
        self._replaced.append((module, name, theirs := getattr(module, name)))
        setattr(module, name, _switch(module, theirs, ours))


_patches = _Patches()


@functools.lru_cache(maxsize=64)  # making them all takes longer than a small tree
def _switch(module: ModuleType, theirs: Function, ours: Function) -> Function:
    if ours in (_pdist, _linkage_tree):  # these hand some calls back
        ours = functools.partial(ours, theirs)

    # A module that is imported inside the block may keep this, so it checks at every call.
    @functools.wraps(theirs)
    def switch(*args: Any, **kwargs: Any) -> Any:
        return (ours if _patches.users else theirs)(*args, **kwargs)

    switch.__module__ = module.__name__  # where pickle will find it
    vars(switch)["before_gpu_hclust"] = theirs
    return switch


def _pdist(
    theirs: Function, X: Any, metric: Any = "euclidean", *, out: Any = None, **params: Any
) -> Any:
    """SciPy keeps what is unusual or not worth a plan, and words its own errors."""
    if out is None and not params and type(X) is np.ndarray and _is_real(X):
        with suppress(ValueError):
            if (found := _express.attempt(_express.PDIST, X, "", metric, None)) is not None:
                return found
    if out is None and isinstance(metric, str) and _is_large(rows := np.asarray(X)):
        try:
            pdist_job(rows, metric, params)
        except (TypeError, ValueError):
            pass
        else:
            return pdist(rows, metric, **params)
    return theirs(X, metric, out=out, **params)


def _is_real(rows: np.ndarray) -> bool:
    """SciPy gives long doubles for long doubles."""
    return rows.ndim == 2 and rows.dtype.kind in "biuf" and rows.itemsize <= 8


def _is_large(rows: np.ndarray) -> bool:
    # Each pair costs SciPy about two terms more than it has columns.
    return _is_real(rows) and len(rows) ** 2 * (rows.shape[1] + 2) > 2 * _FEW_TERMS


def _linkage_tree(
    theirs: Function,
    X: Any,
    connectivity: Any = None,
    n_clusters: int | None = None,
    linkage: str = "complete",
    affinity: Any = "euclidean",
    return_distance: bool = False,
) -> tuple[Any, ...]:
    plain = connectivity is None and n_clusters is None and np.ndim(X) == 2 and len(X) > 1
    if not plain or linkage not in ("single", "complete", "average"):
        return theirs(X, connectivity, n_clusters, linkage, affinity, return_distance)
    from .estimators.builders import free_tree

    Z = free_tree(np.asarray(X), linkage, affinity)
    found = (Z[:, :2].astype(np.intp), 1, len(X), None)
    return (*found, Z[:, 2]) if return_distance else found
