"""What a new process pays."""

from __future__ import annotations

from ..measure import first_call_seconds
from .base import BACKENDS, require, skip_unless, tier


class Import:
    rounds, repeat, warmup_time = 1, 1 if tier() == "toy" else 7, 0

    def timeraw_import(self) -> tuple[str, str]:
        return "import gpu_hclust", "import numpy"


class FirstCall:
    """The import and a call on 150 rows, with the kernels cached on disk or not."""

    param_names = ("backend", "cache")
    params = (["auto", *BACKENDS], ["warm", "empty"])
    unit = "seconds"

    def setup(self, backend: str, cache: str) -> None:
        skip_unless(cache == "warm" or tier() == "large", "in the large tier")
        require(backend)

    def track_seconds(self, backend: str, cache: str) -> float:
        runs = 3 if cache == "warm" and tier() != "toy" else 1  # the first may fill the cache
        return min(first_call_seconds(backend, cache == "warm") for _ in range(runs))
