"""What the guided engines cost, in seconds and in bytes. Imports no compiler."""

from __future__ import annotations

from ...._job import Job
from ....kernels.cpu.guided.shapes import BLOCK_CELLS, SHARED_PER_THREAD, most_blocks
from .. import costs
from ..means import prices as of_means

_CALL_SECONDS, _ROW_SECONDS = 5e-4, 1.3e-6
_UPDATE_SECONDS = {"ward": 1.7e-9, "centroid": 1.5e-9, "median": 1.3e-9}
#: Searches among the live clusters, for each row.
_SEARCHES = 3
_TREE_ROW_SECONDS = 5e-7  # to build the tree and keep it up, beyond what a scan needs
_BYTES_PER_ROW, _BYTES_PER_ROW_AND_THREAD = 560, 100


def pair_seconds(d: int) -> float:
    """Roughly, the distance of two points and one update."""
    return 2e-9 + 0.1e-9 * d


def scan_seconds(d: int) -> float:
    """One mean in a scan."""
    return 0.06e-9 * (1 + d)


def tree_may_win(n: int, d: int) -> bool:
    return d <= of_means.SURELY_PRODUCTS and tree_wins(n, d, 5 * of_means.visit_seconds(d))


def tree_wins(n: int, d: int, search_seconds: float) -> bool:
    """The chain's searches take about twice as long as the trial ones, among points."""
    return _TREE_ROW_SECONDS / _SEARCHES + 2 * search_seconds < n / 2 * scan_seconds(d)


def seconds(job: Job, threads: int) -> float:
    assert job.method
    n, d, share = job.n, job.d, 1 / threads
    searches, search = float(_SEARCHES), n / 2 * scan_seconds(d)
    if job.method.order == "generic":
        # At high d one cluster takes in the rest, which outdates bounds and leaves threads waiting.
        searches = 1.5 + share + 1.25 * d / (d + 20)
        share += (1 - share) * min(0.5, d / 40)
    elif tree_may_win(n, d):
        search = min(search, 2 * of_means.worst_search_seconds(n, d))
    heights = job.pairs * (costs.seconds_per_distance(job) + _UPDATE_SECONDS[job.method.name])
    return _CALL_SECONDS + n * (_ROW_SECONDS + searches * search) + heights * share


def tie_budget(job: Job) -> float:
    """In pairs of points: about half of what the engine on rows would take."""
    return 2.0 * job.pairs + 500 * job.n


def host_bytes(job: Job, threads: int) -> int:
    n, d = job.n, job.d
    blocks = 8 * BLOCK_CELLS * (most_blocks(n) + SHARED_PER_THREAD)
    per_thread = blocks + 4096 * d + _BYTES_PER_ROW_AND_THREAD * n + 30_000
    return of_means.host_bytes(job, 1) + n * (36 * d + _BYTES_PER_ROW) + threads * per_thread
