"""Run the kernels for small inputs. They give None where the engines on rows must serve."""

from __future__ import annotations

import functools

import numpy as np

from ...._arrays import to_host
from ...._job import Job
from ...._progress import Report
from ....kernels.cpu import points, prim, small
from ....kernels.cpu.layout import square_length
from ....kernels.cpu.source import BAND
from ....kernels.cpu.vector import METHOD_CODES
from ....kernels.formulas.kinds import Fold, RowFunction
from ....kernels.formulas.methods import Method
from ....kernels.formulas.metrics import without_root
from .. import costs, distances
from ..workers import Workers
from . import Runner, is_tiny, prim_depth_for, suits_prim

_WORTH_THREADS_SECONDS, _SECONDS_PER_RANGE, _LEAST_RANGES = 7e-4, 4e-3, 12
_EMPTY = np.empty(0)


def linkage(job: Job, report: Report) -> np.ndarray | None:
    assert job.method
    if suits_prim(job) or (job.weights is None and is_brief(job)):
        return at_once(job)
    n, source = job.n, distances.on_demand(job)
    work, Z = np.empty(square_length(n)), np.empty((n - 1, 4))
    seconds = job.pairs * costs.seconds_per_distance(job)
    if job.distance is None or seconds < _WORTH_THREADS_SECONDS:  # threads do not speed up a copy
        small.fill_rows(source.record, n, work, 0, n)
    else:
        step = BAND * (1 + int(n / BAND / max(_LEAST_RANGES, 2 * seconds / _SECONDS_PER_RANGE)))
        report(0.0)  # other threads may take every range, and only this one reports
        with Workers() as workers:
            workers.each(
                lambda top: small.fill_rows(source.record, n, work, top, min(top + step, n)),
                range(0, n, step),
                lambda top: report(1 - (1 - top / n) ** 2),
            )
    weights = _EMPTY if job.weights is None else job.weights.copy()
    return Z if small.from_filled(weights, _rule(job.method), work, Z) else None


def is_brief(job: Job) -> bool:
    """Whether `at_once` can take the job, and one thread is soon done with its distances."""
    if not (job.distance and job.distance.metric and is_tiny(job.n, costs.depth(job))):
        return False
    dense = isinstance(job.distance.formula, Fold | RowFunction)
    return dense and job.pairs * costs.seconds_per_distance(job) < _WORTH_THREADS_SECONDS


def at_once(job: Job) -> np.ndarray | None:
    assert job.distance
    formula = job.distance.formula
    assert isinstance(formula, Fold | RowFunction)
    rows, vector = job.distance.operands(job.data)
    return on_rows(job.method, formula)(to_host(rows), job.n, points.in_order(formula, vector))


@functools.lru_cache(maxsize=256)
def on_rows(method: Method | None, formula: Fold | RowFunction) -> Runner:
    """A function from n rows to Z or, without a method, to their condensed distances.

    It copies its input, so that one compiled version serves any dtype, order and write flag.
    """
    packed, prim_depth = points.is_packed(formula), prim_depth_for(method, formula)
    squares = without_root(formula) if isinstance(formula, Fold) else None
    # Each of these compiles a kernel, so it waits until it is needed.
    recipe = functools.cache(lambda: points.recipe(formula))
    prim_recipe = functools.cache(lambda: points.recipe(squares or formula))

    @functools.cache  # with no argument, since hashing a method would slow every call
    def rule() -> small.Rule:
        assert method
        return _rule(method)

    def run(X: np.ndarray, n: int, vector: np.ndarray = _EMPTY) -> np.ndarray | None:
        rows, d = (points.packed(X), X.shape[1]) if packed else (X.astype(np.float64, "C"), 0)
        if not method:
            out = np.empty(n * (n - 1) // 2)
            small.to_condensed(rows, d, vector, recipe(), out)
            return out
        Z = np.empty((n - 1, 4))
        if rows.shape[1] <= prim_depth:
            fine = prim.from_rows(rows, d, vector, prim_recipe(), (bool(squares), method.sided), Z)
        else:
            fine = small.from_rows(rows, d, vector, recipe(), rule(), Z)
        return Z if fine else None

    return run


def on_condensed(method: Method) -> Runner:
    rule = _rule(method)

    def run(y: np.ndarray, n: int) -> np.ndarray | None:
        Z = np.empty((n - 1, 4))
        y = y.astype(np.float64, copy=not y.flags.carray)
        return Z if small.from_condensed(y, rule, Z) else None

    return run


def _rule(method: Method) -> small.Rule:
    return small.engine(method.order).address, METHOD_CODES[method.name], int(method.sided)
