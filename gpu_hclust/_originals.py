"""Reach a function of SciPy's or scikit-learn's even while `accelerate` has replaced it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def original(function: Callable[..., Any]) -> Callable[..., Any]:
    return getattr(function, "before_gpu_hclust", function)
