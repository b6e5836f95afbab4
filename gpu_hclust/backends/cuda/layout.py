"""The sizes that the searches without a matrix share with their kernels and with the planner."""

from __future__ import annotations

import functools

from .launches import covering

#: These mirror shortlists.cu, podium.cuh and search.cu.
SHORTLIST_BYTES, HEAT_BYTES, MOST_CLASSES = 80, 24, 128
SIDE, STAGE, ROUGH_TILE = 16, 8, 128
#: The neighbours of a point that Borůvka's algorithm gets at a time.
FOUND_WIDTH = 8
#: In a launch of tiles: eight for each processor of an H100, and at least eight for each query.
MOST_BLOCKS, MOST_QUERY_TILES = 1056, 132


def panel_bytes(count: int, d: int) -> int:
    """Room for so many clusters, packed in either precision."""
    return 8 * covering(count, ROUGH_TILE) * ROUGH_TILE * (covering(d, STAGE) + 1) * STAGE


def query_panel_bytes(n: int, d: int) -> int:
    """A float32 tile holds twice the clusters of a float64 one, in the same bytes."""
    return panel_bytes(min(n, MOST_QUERY_TILES * ROUGH_TILE // 2), d)


def heat_bytes(n: int) -> int:
    """In float64 there can be four times the blocks, each with half the queries."""
    tiles = covering(n, ROUGH_TILE)
    return min(MOST_BLOCKS, 2 * tiles * tiles) * ROUGH_TILE * SIDE * HEAT_BYTES


@functools.lru_cache
def search_bytes(n: int, d: int) -> int:
    """All that a searcher on means allocates."""
    each = 8 * d + 40 + SHORTLIST_BYTES + 12 * FOUND_WIDTH
    return n * each + 8 * d + panel_bytes(n, d) + query_panel_bytes(n, d) + heat_bytes(n)
