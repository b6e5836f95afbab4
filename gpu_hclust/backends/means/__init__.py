"""Linkage on mean vectors, in O(n·d) memory: the parts that every backend shares.

`start.prepare` turns a job into clusters. `rounds.merges` (Ward, average) or `boruvka.merges`
(single) merges them, asking a backend's searcher for neighbours. `Start.raw_merges` turns the
result back into input rows and heights. This module itself imports no compiler.
"""

from __future__ import annotations

from ..._job import Job

#: The metrics that are a squared Euclidean distance between rewritten rows, and their roots.
ANGULAR = ("cosine", "correlation")
SQUARES = ("sqeuclidean", *ANGULAR)
ROOTS = ("euclidean", "seuclidean")
#: Other metrics that `prepare` takes, for single linkage in a searcher that measures them itself.
NORMS = ("cityblock", "chebyshev")

_METRICS = {"single": SQUARES + ROOTS, "average": SQUARES} | dict.fromkeys(
    ("ward", "centroid", "median"), ("euclidean",)
)
_BYTES_PER_ROW = 140  # the clusters' vectors, the table of repeats, the merges, the sort and Z


def covers(job: Job) -> bool:
    """Whether the job's distances between clusters follow from the clusters' means."""
    if job.match_scipy or job.sparse or not (job.method and job.distance and job.distance.metric):
        return False
    return job.distance.metric.name in _METRICS.get(job.method.name, ())


def start_bytes(job: Job) -> int:
    """The most host memory that `prepare` and the making of Z take."""
    return job.n * (8 * job.d + _BYTES_PER_ROW) + 32 * min(job.n * job.d, max(1 << 18, 256 * job.d))
