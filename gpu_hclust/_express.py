"""The short way for a tiny array with plain options, whose checks and plan would outlast its run.

A method, a metric and a dtype are checked and planned once, on a stand-in. Whatever is unusual or
wrong gives None, and takes the long way, which runs the same engine or names the fault.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from ._config import backend_setting
from ._inputs import linkage_job, pdist_job
from ._job import Job
from ._values import check_values
from .backends.cpu import small
from .backends.cpu.small import Runner, is_tiny
from .kernels.formulas.kinds import Fold

#: What is asked for: SciPy's Z, a tree from an engine that needs no matrix, or the distances.
LINKAGE, VECTOR, PDIST = range(3)


def attempt(task: int, y: Any, method: Any, metric: Any, backend: Any) -> np.ndarray | None:
    if type(y) is not np.ndarray or type(method) is not str or type(metric) is not str:
        return None
    shape = y.shape
    if len(shape) == 2:
        n, d = shape
        if d == 0 or d == n:  # a square may hold distances
            return None
    elif len(shape) == 1:
        n, d = math.isqrt(2 * shape[0]) + 1, 0
        if n * (n - 1) != 2 * shape[0]:
            return None
    else:
        return None
    if n < 2 or not is_tiny(n, d):
        return None
    name = backend_setting() if backend is None else backend
    if type(name) is not str or not small.is_sure(name):
        return None
    run = _runner(task, method, metric, y.dtype, len(shape))
    return run(y, n) if run else None


@functools.lru_cache(maxsize=256)
def _runner(task: int, method: str, metric: str, dtype: np.dtype, ndim: int) -> Runner | None:
    if dtype.kind not in "biuf" or (ndim == 1 and task != LINKAGE):
        return None
    stand_in = np.full((3, 1)[:ndim], 2, dtype)  # so only booleans count as bits
    options: dict[str, Any] = {"dtype": "float64", "metric_params": None, "sample_weight": None}
    try:
        if task == PDIST:
            job = pdist_job(stand_in, metric, {})
        else:
            job = linkage_job(stand_in, method, metric, match_scipy=task == LINKAGE, **options)
    except ValueError:
        return None
    if job.distance is None:
        return small.engine().on_condensed(job.method)
    named, formula = job.distance.metric, job.distance.formula
    if not named or formula is None:
        return None
    if task == VECTOR and not ((plan := small.plan(job, 1)) and plan.linear_memory):
        return None
    # The kernel finds NaN and infinity itself, unless it is given bits.
    bare = isinstance(formula, Fold) and not (formula.packed and dtype.kind == "f")
    if not bare or named.rows or named.vector:
        return functools.partial(_with_operands, job)
    return small.engine().on_rows(job.method, formula)


def _with_operands(model: Job, X: np.ndarray, n: int) -> np.ndarray | None:
    job = Job(X, model.layout, n, X.shape[1], model.method, model.distance)
    if not small.engine().is_brief(job):
        return None
    if job.method:
        check_values(job)
    return small.engine().at_once(job)
