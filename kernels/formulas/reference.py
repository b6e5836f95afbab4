"""Evaluate a formula in plain Python: slow, but exact, and with nothing to compile."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from .kinds import Fold, RowFunction, Sums
from .value import Op, Value

_OPERATIONS: dict[Op, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "abs": abs,
    "sqrt": math.sqrt,
    "less": operator.lt,
    "differs": operator.ne,
    "where": lambda condition, yes, no: yes if condition else no,
    "fma": lambda x, y, z: float(Fraction(x) * Fraction(y) + Fraction(z)),
    "common_bits": lambda x, y: float(x != 0 and y != 0),  # one bit to a word
}


class Number(Value):
    """A value that is known now."""

    def __init__(self, number: float) -> None:
        self.number = number

    def emit(self, op: Op, *operands: Value | float) -> Number:
        return Number(_OPERATIONS[op](*[getattr(x, "number", x) for x in operands]))


def _sums(fold: Fold, columns: Sequence[tuple[Number, Number, Number]]) -> Sums:
    def over(part: Sequence[tuple[Number, Number, Number]], sums: Sums) -> Sums:
        for x, y, w in part:
            sums = fold.advance(sums, x, y, w)
        return sums

    zero = (Number(0.0),) * fold.sums
    if not fold.paired:
        return over(columns, zero)
    last = len(columns) // 2 * 2
    even, odd = over(columns[0:last:2], zero), over(columns[1:last:2], zero)
    return over(columns[last:], tuple(map(operator.add, even, odd)))


def distance(
    formula: Fold | RowFunction, u: np.ndarray, v: np.ndarray, vector: np.ndarray
) -> float:
    """The value that every backend's kernel gives for the finite rows `u` and `v`."""
    if isinstance(formula, RowFunction):
        return formula.function(u, v, vector)
    weights = vector if formula.weighted else np.ones(len(u))
    x, y, w = ([Number(cell) for cell in row.tolist()] for row in (u, v, weights))
    norm_x, norm_y = (
        formula.norm(_sums(formula, list(zip(row, row, w, strict=True)))[0])
        if formula.norm
        else Number(0.0)
        for row in (x, y)
    )
    sums = _sums(formula, list(zip(x, y, w, strict=True)))
    result = formula.finish(sums, norm_x, norm_y, Number(float(len(u))))
    assert isinstance(result, Number)
    return result.number
