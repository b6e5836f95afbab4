"""Sizes that both the kernels and the planner need. Imports no compiler."""

import functools

#: Arrays are padded to a multiple of this many columns, which is a whole number of any tile.
CHUNK = 64
#: A thread works through this many columns at a time.
BLOCK = 512
#: Columns are squeezed when this share of them is left alive, unless they are few anyway.
LIVE_SHARE, NARROW = 0.8, 384
#: Rows go into their panels in blocks of about this many cells, which stay in cache.
CELLS_PER_COPY = 1 << 15
#: The most rows that points hold at one time.
POINT_ROWS = 16


def padded(count: int) -> int:
    return -(-count // CHUNK) * CHUNK


def row_stride(columns: int) -> int:
    """An odd number of cache lines, so that a column's cells spread over all cache sets."""
    return padded(columns) + 8


def square_stride(n: int) -> int:
    """Whole tiles of up to 32 columns, at least 16 spare cells, and an odd number of lines."""
    return (n + 39 & -32) + 8


def square_length(n: int) -> int:
    """The cells of a `Square` of whole bands, with room to align them."""
    return (n + 5) * square_stride(n)


@functools.lru_cache(maxsize=64)
def arena_length(n: int, order: str, shares_triangle: bool = False) -> int:
    """The float64 cells that the rows of a `Table` can need, on any data.

    Before w columns are squeezed at least `LIVE_SHARE * w` are alive, so at most
    `n - LIVE_SHARE * w` merges have made a row. That times w peaks at `n² / (4 * LIVE_SHARE)`.
    A triangle that shares the buffer shrinks to under 0.4 of itself once 3n/16 rows exist.
    """
    if order == "spanning":
        return 4 * row_stride(n)
    narrow = min(n, NARROW)
    wide = 3 * n * n / 16 if shares_triangle else n * n / (4 * LIVE_SHARE)
    rows = max(int(wide) + row_stride(1) * n // 2, row_stride(narrow) * min(narrow, n // 2))
    return padded(rows + (POINT_ROWS + 4) * row_stride(n))
