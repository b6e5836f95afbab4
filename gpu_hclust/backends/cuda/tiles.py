"""The host's side of search.cu: pack the means into panels, and meet them a batch at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...kernels.cpu.means.sketch import make_sketch
from ..means.start import Start
from . import layout
from .driver import Buffer, Device
from .launches import covering, kernel, slices
from .layout import MOST_BLOCKS, MOST_CLASSES, MOST_QUERY_TILES, ROUGH_TILE, SIDE, STAGE


class Precision(NamedTuple):
    name: str
    #: Clusters along each side of a tile.
    tile: int
    #: Pairs times coordinates in a first launch: a few milliseconds on the slowest card.
    first_terms: int


ROUGH, EXACT = Precision("rough", ROUGH_TILE, 1 << 34), Precision("exact", ROUGH_TILE // 2, 1 << 29)


class Tiles:
    def __init__(self, device: Device, start: Start, means: tuple[Any, ...]) -> None:
        """`means` are the arguments for MEANS_PARAMETERS."""
        c = start.clusters
        n, d = c.means.shape
        self._device, self._means, self._d = device, means, d
        self._columns = device.empty(layout.panel_bytes(n, d), np.uint8)
        self._queries = device.empty(layout.query_panel_bytes(n, d), np.uint8)
        self._heats = device.empty(layout.heat_bytes(n), np.uint8)
        # Only the sketch's scales are needed: the device draws its rows anew for each search.
        sketch = make_sketch(c._replace(means=c.means[:0]), start.centre, start.extent)
        scales = map(np.float64, (sketch.scale, sketch.give_scale, sketch.shrink))
        self._drawing = {ROUGH: (device.upload(start.centre), *scales), EXACT: ()}
        self._units = {ROUGH: np.float64(sketch.unit), EXACT: np.float64(1)}

    def meet(
        self, precision: Precision, queries: Buffer, live: Buffer, labels: Buffer
    ) -> Iterator[tuple[int, int, tuple[Buffer, int, int]]]:
        """For each batch of queries: its range; its heats, their number a query, and the classes.

        The caller waits for the device before it takes the next batch, whose size follows the time.
        """
        device, tile = self._device, precision.tile
        step = kernel(device, "search.cu", f"meet_{precision.name}")
        column_tiles = self._pack(precision, live, labels, self._columns)
        terms = tile * live.size * (self._d + 2 * STAGE)
        amounts = slices(precision.first_terms // terms, MOST_QUERY_TILES)
        blocks, first = min(MOST_BLOCKS, 8 * device.processors), 0
        groups = min(MOST_CLASSES // SIDE, column_tiles)
        while first < queries.size:
            last = min(queries.size, first + tile * next(amounts))
            query_tiles = self._pack(precision, queries.part(first, last), labels, self._queries)
            splits = groups * max(1, min(blocks // query_tiles, column_tiles) // groups)
            panels = self._queries, self._columns, column_tiles, self._d
            grid, unit = (query_tiles, splits), self._units[precision]
            device.launch(step, grid, SIDE * SIDE, *panels, self._heats, unit)
            yield first, last, (self._heats, splits * SIDE, groups * SIDE)
            first = last

    def _pack(self, precision: Precision, ids: Buffer, labels: Buffer, panels: Buffer) -> int:
        """Returns the number of panels."""
        step = kernel(self._device, "search.cu", f"pack_{precision.name}")
        count = covering(ids.size, precision.tile)
        arguments = *self._means, labels, ids, ids.size, panels, *self._drawing[precision]
        self._device.launch(step, (count,), precision.tile, *arguments)
        return count
