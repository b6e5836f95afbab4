"""Loops that are interpreted while that is cheaper than starting numba. Imports no compiler."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

# The steps that the interpreter runs in the time it takes to start numba, or to load one kernel.
_COLD_STEPS, _WARM_STEPS = 2_000_000, 50_000
_JIT = f"{__package__}.jit"


class Payoff:
    """Adds up the work done without a kernel, so that many small calls come to be compiled too."""

    def __init__(self) -> None:
        self._steps = 0.0

    def reached(self, steps: float) -> bool:
        """Whether these steps and the earlier ones outlast the start of a kernel."""
        self._steps += steps
        return self._steps > (_WARM_STEPS if _JIT in sys.modules else _COLD_STEPS)


class Tiered:
    """Decorates a loop with one step per row of its first argument.

    The loop may only index or slice its arrays and take their `len`: the interpreter gets
    memoryviews, which it indexes several times faster.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._payoff = function, Payoff()

    def __call__(self, *arguments: Any) -> Any:
        if self._payoff.reached(len(arguments[0])):
            return self.compiled(*arguments)
        return self._function(*(x.data if isinstance(x, np.ndarray) else x for x in arguments))

    @functools.cached_property
    def compiled(self) -> Callable[..., Any]:
        from .jit import kernel

        return kernel(self._function)
