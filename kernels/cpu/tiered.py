"""Loops that are interpreted while that is cheaper than starting numba. Imports no compiler."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

# The steps that the interpreter runs in the time it takes to start numba, or to load one kernel.
_COLD_STEPS, _WARM_STEPS = 2_000_000, 50_000


def worth_compiling(steps: float) -> bool:
    """Whether that many steps of a simple loop would outlast the start of a kernel."""
    return steps > (_WARM_STEPS if f"{__package__}.jit" in sys.modules else _COLD_STEPS)


class Tiered:
    """Decorates a loop with one step per row of its first argument.

    The loop may only index its arrays and take their `len`: the interpreter gets memoryviews,
    which it indexes several times faster. Steps add up over calls, so that many small calls
    come to be compiled too.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._steps = function, 0

    def __call__(self, *arguments: Any) -> Any:
        self._steps += len(arguments[0])
        if worth_compiling(self._steps):
            return self._compiled(*arguments)
        return self._function(*(x.data if isinstance(x, np.ndarray) else x for x in arguments))

    @functools.cached_property
    def _compiled(self) -> Callable[..., Any]:
        from .jit import kernel

        return kernel(self._function)
