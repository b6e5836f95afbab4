"""The private parts of `scipy.cluster.hierarchy` that our versions of its functions stand on."""

from __future__ import annotations

from typing import Any


def scipy_part(name: str) -> Any:
    """A global of the module that defines SciPy's functions, whose own name varies by release."""
    from scipy.cluster.hierarchy import ClusterNode

    return ClusterNode.__init__.__globals__[name]
