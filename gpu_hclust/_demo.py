"""`python -m gpu_hclust demo`: cluster on our own kernels, and compare with SciPy."""

from __future__ import annotations

import time

import numpy as np

from ._linkage import linkage
from ._planning import available_backends

_ROWS, _COLUMNS, _METHOD = 8000, 16, "average"


def main(backend: str | None = None) -> int:
    """Return the exit status: 0 if Z equals SciPy's."""
    from scipy.cluster import hierarchy

    if backend in (None, "auto"):
        backend = "cuda" if "cuda" in available_backends() else "cpu"
    rng = np.random.default_rng(0)
    centres = 5 * rng.normal(size=(12, _COLUMNS))
    # Rounding fills the data with tied distances, the hard case for an exact match.
    X = (centres[rng.integers(12, size=_ROWS)] + rng.normal(size=(_ROWS, _COLUMNS))).round(1)
    print(f"{_METHOD} linkage of {_ROWS:,} x {_COLUMNS} rows")
    print("Loading kernels; the first run compiles them, once.", flush=True)
    linkage(X, _METHOD, backend=backend, progress=False)

    start = time.perf_counter()
    Z = linkage(X, _METHOD, backend=backend, progress=False)
    middle = time.perf_counter()
    expected = hierarchy.linkage(X, _METHOD)
    ours, theirs = middle - start, time.perf_counter() - middle
    equal = np.array_equal(Z, expected)
    print(f"backend {backend}: {ours:.3f} s")
    print(f"SciPy: {theirs:.3f} s ({theirs / ours:.1f} times as long)")
    print("Z equals SciPy's, bit for bit." if equal else "Z DIFFERS from SciPy's.")
    return 0 if equal else 1
