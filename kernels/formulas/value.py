"""The operands that formulas are written on.

A formula is ordinary Python arithmetic on `Value`s. Each backend subclasses `Value` so that
running the formula writes its code: LLVM vectors for the CPU, C++ for CUDA. Operations are
recorded in Python's order of evaluation, which is what keeps every backend's bits the same.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Literal

Op = Literal[
    "add", "sub", "mul", "div", "abs", "sqrt", "less", "differs", "where", "fma", "common_bits"
]


class Value(ABC):
    """A number that exists only once the generated code runs."""

    @abstractmethod
    def emit(self, op: Op, *operands: Value | float) -> Value:
        """Record one IEEE operation. `less` and `differs` give conditions for `where`."""

    def __add__(self, other: Value | float) -> Value:
        return self.emit("add", self, other)

    def __sub__(self, other: Value | float) -> Value:
        return self.emit("sub", self, other)

    def __mul__(self, other: Value | float) -> Value:
        return self.emit("mul", self, other)

    def __truediv__(self, other: Value | float) -> Value:
        return self.emit("div", self, other)

    def __radd__(self, other: float) -> Value:
        return self.emit("add", other, self)

    def __rsub__(self, other: float) -> Value:
        return self.emit("sub", other, self)

    def __rmul__(self, other: float) -> Value:
        return self.emit("mul", other, self)

    def __rtruediv__(self, other: float) -> Value:
        return self.emit("div", other, self)

    def __abs__(self) -> Value:
        return self.emit("abs", self)

    def __lt__(self, other: Value | float) -> Value:
        return self.emit("less", self, other)

    def __gt__(self, other: Value | float) -> Value:
        return self.emit("less", other, self)


def sqrt(x: Value) -> Value:
    return x.emit("sqrt", x)


def differs(x: Value, y: Value | float) -> Value:
    """The condition `x != y`, which holds for NaN."""
    return x.emit("differs", x, y)


def where(condition: Value, yes: Value | float, no: Value | float) -> Value:
    return condition.emit("where", condition, yes, no)


def maximum(x: Value, y: Value | float) -> Value:
    """The larger operand; `x` if either is NaN."""
    return where(x < y, y, x)


def minimum(x: Value, y: Value | float) -> Value:
    """The smaller operand; `x` if either is NaN."""
    return where(x > y, y, x)


def common_bits(x: Value, y: Value) -> Value:
    """How many bits are set in both words."""
    return x.emit("common_bits", x, y)


def add_product(total: Value, x: Value, y: Value) -> Value:
    """`total + x*y`, rounded twice."""
    return total + x * y


def add_product_fused(total: Value, x: Value, y: Value) -> Value:
    """`total + x*y`, rounded once."""
    return total.emit("fma", x, y, total)
