"""What the engines on means cost, in seconds of one core and in bytes. Imports no compiler."""

from __future__ import annotations

from ...._arrays import host_floats_bytes, on_device
from ...._job import Job
from ...means import ANGULAR, NORMS, start_bytes

#: Up to the first d a tree is used, above the second products; in between the data decides.
SURELY_TREE, SURELY_PRODUCTS = 5, 64
PRODUCTS_LIST = 16
#: Single linkage's lists only ever shrink, and longer ones cost more than the searches they save.
POINT_LIST = 5

#: Python's part, which threads do not share.
CALL_SECONDS = 1e-3

_POINT_SECONDS = 4.5e-7  # all that single linkage does for a point, besides searching
_WAVES_SECONDS = 12e-3  # Python's part in its passes of products
_HOPE = 0.5  # past a few columns, even normal data takes only this share of a tree's worst case
_MARGIN = 1.3  # the work depends on the data, and a near tie should go to the default engine
# By method: the tree searches per point, as multiples of a first search for one neighbour.
_SEARCHES = {"ward": 6.0, "average": 5.0, "centroid": 6.0, "median": 6.0}
# By method: float32 products per n², lone bounds per n², and float64 costs per point.
_PRODUCTS = {
    "single": (0.8, 0.0, 25),
    "ward": (1.1, 0.0, 90),
    "average": (1.0, 0.0, 90),
    "centroid": (0.5, 0.6, 80),
    "median": (0.5, 0.8, 80),
}


def tree_list_length(d: int) -> int:
    """The more dimensions, the more of the tree each further neighbour opens."""
    return min(6, max(3, 16 // d))


def most_edges(n: int, d: int) -> int:
    """The room for tied edges. A full lattice has n·d, or 13n in 3 columns under chebyshev."""
    return min(n * min(14, 2 + d * (d + 1)), 2**30)


def pair_seconds(d: int) -> float:
    """A float32 bound within a matrix product."""
    return 0.5e-9 + 0.022e-9 * d


def row_seconds(d: int) -> float:
    """A float32 bound for a lone query."""
    return 3e-9 + 0.1e-9 * d


def exact_seconds(d: int) -> float:
    """A float64 cost between two means that are not in cache."""
    return 15e-9 + 0.3e-9 * d


def visit_seconds(d: int) -> float:
    """A node of the tree."""
    return 18e-9 + 2.5e-9 * d


def worst_search_seconds(n: int, d: int) -> float:
    """One search of the tree, in data that fills all its dimensions."""
    return min(4 + 1.6 * 1.95 ** (min(d, 30) - 2), 2 + n / 20) * visit_seconds(d)


def vector_seconds(d: int) -> float:
    """The costs from one point to a leaf, in a search for a whole leaf's points."""
    return 10e-9 + 1.2e-9 * d


def worst_batch_seconds(n: int, d: int) -> float:
    """One point's share of such a search, in data that fills all its dimensions."""
    return min(4 + 4.5 * 1.7 ** (min(d, 30) - 2), 8 + n / 14) * vector_seconds(d)


def tree_seconds(method: str, n: int, search_seconds: float) -> float:
    return n * (6e-7 + _SEARCHES[method] * search_seconds)


def batches_seconds(n: int, d: int, first_seconds: float) -> float:
    """Borůvka's rounds in a tree. The more columns, the less it prunes between distant clusters."""
    return n * (_POINT_SECONDS + (1.1 + min(d / 20, 2.5)) * first_seconds)


def products_seconds(method: str, n: int, d: int) -> float:
    products, rows, costs = _PRODUCTS[method]
    per_pair = products * pair_seconds(d) + rows * row_seconds(d)
    return n * (n * per_pair + costs * (1e-7 + exact_seconds(d)))


def core_seconds(job: Job) -> float:
    """For data without clusters, on which a tree prunes least."""
    assert job.method
    assert job.distance
    n, d, method = job.n, job.d, job.method.name
    if method == "single":
        return _single_seconds(n, d, job.distance.name in NORMS)
    by_tree = tree_seconds(method, n, worst_search_seconds(n, d))
    by_products = _MARGIN * products_seconds(method, n, d)
    if d <= SURELY_TREE:
        return by_tree
    return by_products if d > SURELY_PRODUCTS else min(_HOPE * by_tree, by_products)


def _single_seconds(n: int, d: int, only_tree: bool) -> float:
    """A tree that prunes nothing costs little more than Prim's algorithm, so it is worth a try."""
    by_tree = n * (_POINT_SECONDS + (1 + d / 50) * worst_batch_seconds(n, d))
    if only_tree or d <= SURELY_TREE:
        return by_tree
    by_products = _WAVES_SECONDS + _MARGIN * products_seconds("single", n, d)
    return by_products if d > SURELY_PRODUCTS else min(by_tree, by_products)


def host_bytes(job: Job, threads: int) -> int:
    n, d = job.n, job.d
    # The tree needs the means in its own order, and is still there when it loses to the products.
    tree = n * (22 * d + 150 + 12 * max(POINT_LIST, tree_list_length(d))) * (d <= SURELY_PRODUCTS)
    products = n * (4 * d + 260 + 12 * PRODUCTS_LIST) * (d > SURELY_TREE)
    return start_bytes(job) + max(tree, products) + threads * (250_000 + 64 * d)


def matching_bytes(job: Job, threads: int) -> int:
    """The search's memory is freed before Prim's algorithm takes its own."""
    assert job.distance
    edges = most_edges(job.n, job.d)
    searching = host_bytes(job, threads) + 12 * job.n + 8 * edges
    if job.distance.name == "correlation":
        searching += host_floats_bytes(job.data) + 8 * job.n * job.d
    elif job.distance.name in ANGULAR and on_device(job.data):
        searching += job.data.nbytes
    return max(searching, 100 * job.n + 52 * edges)
