"""The time of what is built around `linkage`."""

from __future__ import annotations

import gpu_hclust as gh

from .. import tools
from ..inputs import Call, Task
from .base import Timed


def _tasks(**sizes: int) -> tuple[Task, ...]:
    """A task's method names a function of `tools`."""
    return tuple(Task(name, "blobs", n, 8) for name, n in sizes.items())


class _Tools(Timed):
    def prepare(self, backend: str, task: Task) -> Call:
        call = getattr(tools, task.method)(task.rows())

        def on_backend() -> None:
            with gh.config_context(backend=backend):
                call()

        return on_backend


class Trees(_Tools):
    backends = ("cpu",)
    quick = _tasks(
        order_leaves=1000,
        cut=20_000,
        cut_tree=10_000,
        cophenet=5000,
        outliers=20_000,
        to_newick=20_000,
        dendrogram=20_000,
    )
    large = _tasks(order_leaves=5000, cophenet=20_000, dendrogram=300_000)


class TopDown(_Tools):
    backends = ("cpu",)
    quick = _tasks(diana=2000, farthest=3000)
    large = _tasks(diana=10_000, farthest=20_000)


class Analysis(_Tools):
    quick = _tasks(suggest_k=5000, linkage_many=10_000)
    large = _tasks(suggest_k=50_000, linkage_many=200_000)


class Estimators(_Tools):
    quick = _tasks(agglomerative=5000, predict=3000, feature_agglomeration=3000, coarse=3000)
    large = _tasks(agglomerative=50_000, coarse=2_000_000)
