"""Defaults for the backend, the thread count and the memory limit."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import EllipsisType
from typing import Any, TypedDict, cast

import numpy as np

BACKEND_NAMES = ("auto", "cuda", "cpu", "scipy")
#: Every thread that is asked for may be started, so a slip must not ask for millions.
MOST_THREADS = 4096
_MOST = {"threads": MOST_THREADS, "memory_limit": 2**63}
_NUMBERS = (int, float, np.integer, np.floating)
_ENVIRONMENT = "GPU_HCLUST_BACKEND"


class Config(TypedDict):
    backend: str
    threads: int | None
    memory_limit: int | None


_process_wide: dict[str, Any] = {"backend": None, "threads": None, "memory_limit": None}
_scoped: ContextVar[dict[str, Any] | None] = ContextVar("gpu_hclust_config", default=None)


def get_config() -> Config:
    """Return the settings in force here: `backend`, `threads` and `memory_limit`."""
    config = _process_wide | (_scoped.get() or {})
    return cast(Config, config | {"backend": backend_setting()})


def backend_setting() -> str:
    if name := setting("backend"):
        return name
    name = os.environ.get(_ENVIRONMENT)
    return check_backend(name, _ENVIRONMENT) if name else "auto"


def setting(name: str) -> Any:
    """One setting as it was given, so None for a default."""
    scoped = _scoped.get()
    return scoped[name] if scoped and name in scoped else _process_wide[name]


def set_config(
    *,
    backend: str | EllipsisType | None = ...,
    threads: int | EllipsisType | None = ...,
    memory_limit: float | EllipsisType | None = ...,
) -> None:
    """Change settings for the whole process. None restores a setting's default.

    Parameters
    ----------
    backend : {"auto", "cuda", "cpu", "scipy"}
        Used by calls that name none. Default: `GPU_HCLUST_BACKEND`, else "auto".
    threads : int
        The most CPU threads that a call uses. Default: every core available to the process.
    memory_limit : int
        The most bytes that a call may take beyond its input, on the host and on the device
        each. Default: whatever is free.
    """
    _process_wide.update(_checked(backend=backend, threads=threads, memory_limit=memory_limit))


@contextmanager
def config_context(
    *,
    backend: str | EllipsisType | None = ...,
    threads: int | EllipsisType | None = ...,
    memory_limit: float | EllipsisType | None = ...,
) -> Iterator[None]:
    """Override the settings of `set_config` inside a `with` block, for this thread only.

    Examples
    --------
    >>> with config_context(threads=1):
    ...     get_config()["threads"]
    1
    """
    changes = _checked(backend=backend, threads=threads, memory_limit=memory_limit)
    token = _scoped.set((_scoped.get() or {}) | changes)
    try:
        yield
    finally:
        _scoped.reset(token)


def check_backend(name: Any, source: str = "backend") -> str:
    if isinstance(name, str) and name.strip().lower() in BACKEND_NAMES:
        return name.strip().lower()
    raise ValueError(f"{source} must be one of {', '.join(BACKEND_NAMES)}, not {name!r}.")


def _checked(**settings: Any) -> dict[str, Any]:
    changes = {key: value for key, value in settings.items() if value is not ...}
    for key, value in changes.items():
        if value is None:
            continue
        if key == "backend":
            changes[key] = check_backend(value)
        elif isinstance(value, _NUMBERS) and value is not True and 1 <= value <= _MOST[key]:
            changes[key] = int(value)
        else:
            unit = "bytes" if key == "memory_limit" else f"threads up to {MOST_THREADS},"
            raise ValueError(f"{key} must be a positive number of {unit} or None, not {value!r}.")
    return changes
