"""The linkage methods and their Lance-Williams updates.

Clusters x < y of sizes nx and ny merge at height h. Given a = d(x, i) and b = d(y, i) to a
cluster of size ni, an update returns the distance from the union to i. The order of operations
is SciPy's: regrouping any of them changes last bits, and through ties the whole tree.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from .value import Value, maximum, minimum, sqrt, where

Update = Callable[[Value, Value, Value, Value, Value, Value], Value]


def _unscaled(distance: Value, nx: Value, ni: Value) -> Value:
    return distance


@dataclass(frozen=True)
class Method:
    name: str
    update: Update
    #: The algorithm whose sequence of merges SciPy's result depends on.
    order: Literal["spanning", "chain", "generic"]
    #: Whether the update is meaningful for Euclidean distances only.
    euclidean: bool = False
    #: The starting distance of two rows that stand for nx and ni copies; for weighted jobs only.
    start: Callable[[Value, Value, Value], Value] = _unscaled
    #: Whether Z keeps each merge's two sides in the engine's order, not the lower id first.
    sided: bool = False

    def __hash__(self) -> int:
        return hash(self.name)  # methods key caches on every call, so this is kept cheap

    @property
    def monotone(self) -> bool:
        """Whether heights never fall, so that merges are listed by height."""
        return self.order != "generic"


def _root(square: Value) -> Value:
    # Negative input distances can take the square below zero, where SciPy's tree gets a NaN.
    # Subtracting gives zero there, yet keeps an overflow to -inf visible.
    return sqrt(where(square < 0.0, square - square, square))


def _single(a: Value, b: Value, h: Value, nx: Value, ny: Value, ni: Value) -> Value:
    return minimum(a, b)


def _complete(a: Value, b: Value, h: Value, nx: Value, ny: Value, ni: Value) -> Value:
    return maximum(a, b)


def _average(a: Value, b: Value, h: Value, nx: Value, ny: Value, ni: Value) -> Value:
    return (nx * a + ny * b) / (nx + ny)


def _weighted(a: Value, b: Value, h: Value, nx: Value, ny: Value, ni: Value) -> Value:
    return 0.5 * (a + b)


def _ward(a: Value, b: Value, h: Value, nx: Value, ny: Value, ni: Value) -> Value:
    t = 1.0 / (nx + ny + ni)
    return _root((ni + nx) * t * a * a + (ni + ny) * t * b * b - ni * t * h * h)


def _ward_start(distance: Value, nx: Value, ni: Value) -> Value:
    return distance * sqrt(2.0 * (nx * ni) / (nx + ni))


def _centroid(a: Value, b: Value, h: Value, nx: Value, ny: Value, ni: Value) -> Value:
    return _root(((nx * a * a + ny * b * b) - (nx * ny * h * h) / (nx + ny)) / (nx + ny))


def _median(a: Value, b: Value, h: Value, nx: Value, ny: Value, ni: Value) -> Value:
    return _root(0.5 * (a * a + b * b) - 0.25 * h * h)


METHODS = {
    method.name: method
    for method in (
        Method("single", _single, "spanning"),
        Method("complete", _complete, "chain"),
        Method("average", _average, "chain"),
        Method("weighted", _weighted, "chain"),
        Method("ward", _ward, "chain", euclidean=True, start=_ward_start),
        Method("centroid", _centroid, "generic", euclidean=True),
        Method("median", _median, "generic", euclidean=True),
    )
}
