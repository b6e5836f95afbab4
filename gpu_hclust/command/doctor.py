"""`gpu-hclust doctor`: what is installed, what can run, and whether it agrees with SciPy."""

from __future__ import annotations

import importlib.metadata
import platform

import numpy as np

from .. import __version__, backends
from .._config import get_config
from .._linkage import linkage
from .._resources import free_host_bytes, usable_cores
from ..kernels.formulas.methods import METHODS

_PACKAGES = (
    *("numpy", "scipy", "numba", "llvmlite", "cupy", "cupy-cuda12x", "cupy-cuda13x", "numba-cuda"),
    *("scikit-learn", "matplotlib", "pyarrow", "dask"),
)
_CASES = [*((method, "euclidean") for method in METHODS), ("average", "cosine")]


def examine() -> bool:
    """Print the report. True if every backend that can run gave SciPy's trees."""
    print(f"gpu-hclust {__version__}, Python {platform.python_version()}, {platform.platform()}")
    for name in _PACKAGES:
        for found in list(importlib.metadata.distributions(name=name))[:1]:
            print(f"  {name} {found.version}")
    print(f"Cores: {usable_cores()}. Free memory: {free_host_bytes()[0] / 2**30:.1f} GiB.")
    print(f"Default backend: {get_config()['backend']}. A first comparison compiles kernels.")
    healthy = True
    for name in ("scipy", "cpu", "cuda"):
        print(f"{name}: ", end="", flush=True)
        if cause := backends.get(name).why_unavailable():
            print(f"unavailable: {cause}")
        elif fault := _comparison(name):
            print(f"FAILED: {fault}")
            healthy = False
        else:
            print(f"ok, {len(_CASES)} trees equal SciPy's bit for bit")
    return healthy


def _comparison(backend: str) -> str | None:
    from scipy.cluster import hierarchy

    X = np.random.default_rng(0).integers(1, 6, size=(100, 5)).astype(float)  # full of ties
    for method, metric in _CASES:
        try:
            Z = linkage(X, method, metric, backend=backend, progress=False)
        except Exception as error:  # a broken driver or compiler can raise anything
            return f"{method} linkage raised {type(error).__name__}: {error}"
        if not np.array_equal(Z, hierarchy.linkage(X, method, metric)):
            return f"the {method} tree on {metric} distances differs from SciPy's"
    return None
