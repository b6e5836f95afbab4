"""Sizes that both the kernels and the planner need. Imports no compiler."""

from __future__ import annotations

#: The most rows and columns of a block of distances.
ROWS, COLUMNS = 64, 128
#: A block's rows are a little longer, so that a column spreads over the cache.
STRIDE = COLUMNS + 8
#: After the distances come the sizes of the clusters: one row for each side.
SIZES = ROWS * STRIDE
BLOCK_CELLS = SIZES + 2 * STRIDE
#: How many tasks of a job may be cut into pieces, for each thread.
SHARED_PER_THREAD = 8


def most_blocks(n: int) -> int:
    """The heavier half goes first, so a block only waits while the points of one side halve."""
    return 2 * (n // ROWS).bit_length() + 3
