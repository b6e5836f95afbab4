"""Progress reports for long calls."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import Any

ProgressLike = bool | Callable[[float], object] | None
#: Takes the share of the work that is done, from 0 to 1.
Report = Callable[[float], object]

_DELAY_SECONDS = 2.0
_BAR_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


class Progress:
    """A context manager that is called with the share done, and shows or forwards it."""

    def __init__(self, progress: ProgressLike, label: str) -> None:
        if not (progress is None or isinstance(progress, bool) or callable(progress)):
            raise TypeError(f"progress must be None, a bool or a function, not {progress!r}.")
        self._progress, self._label = progress, label
        self._start, self._done = time.monotonic(), 0.0
        self._bar: Any = None

    def __enter__(self) -> Progress:
        return self

    def __call__(self, done: float) -> None:
        self._done = min(1.0, max(self._done, done))
        if callable(self._progress):
            self._progress(self._done)
        elif self._bar is not None:
            self._bar.update(self._done - self._bar.n)
        elif self._progress or (self._progress is None and self._is_due()):
            from tqdm.auto import tqdm

            self._bar = tqdm(
                desc=self._label,
                total=1.0,
                initial=self._done,
                bar_format=_BAR_FORMAT,
                leave=bool(self._progress),
            )

    def __exit__(self, error_type: type | None, *_: object) -> None:
        if error_type is None and (self._progress or self._bar is not None):
            self(1.0)
        if self._bar is not None:
            self._bar.close()

    def _is_due(self) -> bool:
        if time.monotonic() - self._start < _DELAY_SECONDS:
            return False
        return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def stage(report: Report, start: float, end: float) -> Report:
    """A report for a step that takes the whole from `start` to `end`."""
    return lambda done: report(start + (end - start) * done)
