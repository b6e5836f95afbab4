"""What the engines on means cost, in seconds of one core and in bytes. Imports no compiler."""

from __future__ import annotations

from ...._job import Job
from ...means import start_bytes

#: Up to the first d a tree is used, above the second products; in between the data decides.
SURELY_TREE, SURELY_PRODUCTS = 6, 64
PRODUCTS_LIST = 16


def tree_list_length(d: int) -> int:
    """The more dimensions, the more of the tree each further neighbour opens."""
    return min(6, max(3, 16 // d))


def pair_seconds(d: int) -> float:
    """A float32 bound within a matrix product."""
    return 0.35e-9 + 0.022e-9 * d


def row_seconds(d: int) -> float:
    """A float32 bound for a lone query."""
    return 3e-9 + 0.1e-9 * d


def exact_seconds(d: int) -> float:
    """A float64 cost between two means that are not in cache."""
    return 15e-9 + 0.3e-9 * d


def visit_seconds(d: int) -> float:
    """A node of the tree."""
    return 18e-9 + 2e-9 * d


def core_seconds(job: Job) -> float:
    """For data that fills all its dimensions, on which a tree prunes least."""
    assert job.method
    n, d, order = job.n, job.d, job.method.order
    visits = min(5 * 1.8 ** (min(d, 30) - 2), n / 12)
    by_tree = n * (1e-6 + 4 * visits * visit_seconds(d))
    passes = {"spanning": 0.6, "chain": 1.1, "generic": 0.5}[order] * pair_seconds(d)
    if order == "generic":
        passes += 0.6 * row_seconds(d)
    by_products = n * (n * passes + 1e-5 + 30 * exact_seconds(d))
    return 1e-3 + (by_tree if d <= SURELY_TREE else min(by_tree, by_products))


def host_bytes(job: Job, threads: int) -> int:
    n, d = job.n, job.d
    # A tree is rebuilt beside the old one, and is tried out before the products start.
    tree = n * (24 * d + 150 + 12 * tree_list_length(d)) * (d <= SURELY_PRODUCTS)
    products = n * (4 * d + 260 + 12 * PRODUCTS_LIST) * (d > SURELY_TREE)
    return start_bytes(job) + max(tree, products) + threads * (200_000 + 64 * d)
