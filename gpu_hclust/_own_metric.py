"""Decide whether a caller's own function of two rows is compiled into the kernels."""

from __future__ import annotations

import functools
import inspect
import pickle
from collections.abc import Callable, Mapping
from types import CodeType, FunctionType
from typing import Any

from .kernels.formulas.kinds import RowFunction


def compilable(
    function: Callable[..., Any], params: Mapping[str, Any], match_scipy: bool
) -> RowFunction | None:
    """None leaves the function to SciPy.

    numba sums in another order than NumPy, so compiling a plain function can change bits.
    """
    jitted = hasattr(function, "py_func")
    if not jitted and (match_scipy or not inspect.isfunction(function)):
        return None
    bound = inspect.signature(getattr(function, "py_func", function)).bind(None, None, **params)
    bound.apply_defaults()
    if bound.kwargs:
        return None
    arguments = bound.args[2:]
    accepted = function if jitted else _as_it_stands(function, arguments)
    return accepted and RowFunction(accepted, builtin=False, arguments=arguments)


def _as_it_stands(function: Any, arguments: tuple[Any, ...]) -> Callable[..., Any] | None:
    """numba freezes the variables that a function reads, so each state of them gets a copy."""
    import numba

    try:
        values = [function.__globals__.get(name) for name in _names(function.__code__)]
        values += [cell.cell_contents for cell in function.__closure__ or ()]
        state = tuple(v if callable(v) or inspect.ismodule(v) else pickle.dumps(v) for v in values)
        return _accepted_copy(function, state, tuple(map(numba.typeof, arguments)))
    except (ValueError, TypeError, AttributeError, pickle.PicklingError):  # nor would numba take it
        return None


def _names(code: CodeType) -> list[str]:
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*code.co_names, *(name for part in inner for name in _names(part))]


@functools.lru_cache(maxsize=32)
def _accepted_copy(
    function: Any, state: tuple[Any, ...], types: tuple[Any, ...]
) -> Callable[..., Any] | None:
    """`state` only keys the cache. None unless numba compiles the function to give a number."""
    import numba

    copy = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    try:
        numba.njit(copy).compile(numba.float64(numba.float64[::1], numba.float64[::1], *types))
    except (numba.core.errors.NumbaError, numba.core.errors.UnsupportedBytecodeError):
        return None
    return copy
