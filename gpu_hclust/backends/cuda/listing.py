"""The lists of neighbours that a search leaves on the device for the host."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...kernels.cpu.means.shortlists import Shortlists
from .driver import Buffer, Device
from .launches import WARP, covering

_LIST_THREADS = 128  # as in podium.cuh


class Found:
    """Room for the first `width` places of n lists."""

    def __init__(self, device: Device, n: int, width: int) -> None:
        self._device, self._width = device, width
        self._arrays = device.empty(n * width, np.int32), device.empty(n * width, float)

    def starting_at(self, first: int) -> tuple[int, Buffer, Buffer]:
        """A kernel's `width`, `ids` and `keys`."""
        ids, keys = (array.part(first * self._width) for array in self._arrays)
        return self._width, ids, keys

    def download(self, count: int) -> Shortlists:
        parts = (array.part(0, count * self._width) for array in self._arrays)
        return Shortlists(*(self._device.download(part).reshape(count, -1) for part in parts))


def launch_warps(device: Device, step: Any, warps: int, *arguments: Any) -> None:
    device.launch(step, (covering(warps * WARP, _LIST_THREADS),), _LIST_THREADS, *arguments)
