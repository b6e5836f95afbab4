"""Find the variant of a formula that gives the installed SciPy's last bits.

They depend on how SciPy was compiled: one build fuses multiply-adds, another splits a sum in
two. So each metric is compared with `pdist` once, on a few rows.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np

from ._originals import original
from .kernels.formulas import reference
from .kernels.formulas.kinds import Fold, Metric, RowFunction
from .kernels.formulas.metrics import METRICS

#: Is called as `pdist` is.
Judge = Callable[..., np.ndarray]

# An odd and an even width, both long enough for a compiler's vector loop and its remainder.
_PROBE_SHAPES = ((7, 3), (7, 10), (6, 21))


@functools.cache
def scipy_has(metric: str) -> bool:
    from scipy.spatial import distance

    return metric in distance.__all__


@functools.cache
def matching_variant(
    name: str, formula: Fold | RowFunction, weighted: bool, judge: Judge | None = None
) -> Fold | RowFunction | None:
    """The variant that equals SciPy's `pdist`, or the `judge` in its place. None if none does."""
    if isinstance(formula, Fold) and formula.packed:
        return formula  # integer counts and one division leave a compiler no choice
    if not scipy_has(name):
        return formula
    probes = [_probe(METRICS[name], shape, weighted, judge) for shape in _PROBE_SHAPES]
    for variant in _variants(formula):
        if all(
            reference.distance(variant, u, v, vector) == value
            for rows, vector, expected in probes
            for (u, v), value in zip(combinations(rows, 2), expected, strict=True)
        ):
            return variant
    return None


def _variants(formula: Fold | RowFunction) -> Iterator[Fold | RowFunction]:
    if isinstance(formula, RowFunction):
        yield formula
        return
    for paired, fused in product((formula.paired, not formula.paired), (False, True)):
        yield replace(formula, paired=paired, fused=fused)


def _probe(
    metric: Metric, shape: tuple[int, int], weighted: bool, judge: Judge | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    from scipy.spatial.distance import pdist

    rng, d = np.random.default_rng(0), shape[1]
    X = rng.random(shape)
    offered = {"p": 3.0, "V": rng.random(d), "VI": rng.random((d, d)) + d * np.eye(d)}
    params: dict[str, Any] = {key: offered[key] for key in metric.parameters if key in offered}
    if weighted:
        params["w"] = rng.random(d)
    vector = metric.vector(params, d) if metric.vector else params.get("w", np.empty(0))
    expected = (judge or original(pdist))(X, metric.name, **params)
    return metric.rows(X) if metric.rows else X, vector, expected
