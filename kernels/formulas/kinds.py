"""The forms that a distance formula takes, and the record that names one as a metric."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .value import Value, add_product, add_product_fused

Sums = tuple[Value, ...]
AddProduct = Callable[[Value, Value, Value], Value]


@dataclass(frozen=True)
class Fold:
    """A distance built from sums over the coordinates. It runs in tiles, many pairs at once.

    The sums start at zero and take in one coordinate at a time through `advance`. Then
    `finish(sums, norm_x, norm_y, d)` gives the distance, where d counts the input's columns.
    """

    name: str
    #: `step(sums, x, y, w, add)`: w is the column's weight and `add(s, p, q)` is `s + p*q`.
    step: Callable[[Sums, Value, Value, Value, AddProduct], Sums]
    finish: Callable[[Sums, Value, Value, Value], Value]
    sums: int = 1
    #: Makes a row's norm from the first sum of that row with itself; None if none is used.
    norm: Callable[[Value], Value] | None = None
    #: Coordinates are words of packed bits, and the sums are integers until `finish`.
    packed: bool = False
    #: Whether w is read from a vector; it is the constant 1 otherwise.
    weighted: bool = False
    #: Even and odd coordinates are summed apart and then added; a last odd one out follows.
    paired: bool = False
    #: Products are added with a single rounding, as in some builds of SciPy.
    fused: bool = False

    def __hash__(self) -> int:
        return hash(self.name)  # folds key caches on every call, so this is kept cheap

    def advance(self, sums: Sums, x: Value, y: Value, w: Value) -> Sums:
        return self.step(sums, x, y, w, add_product_fused if self.fused else add_product)

    @property
    def key(self) -> str:
        """Identifies the generated code, for compile caches."""
        flags = ("packed", "weighted", "paired", "fused")
        return "_".join([self.name, *(flag for flag in flags if getattr(self, flag))])


@dataclass(frozen=True)
class SparseFold:
    """A fold with one sum, to which two zeros add nothing, run on sparse rows."""

    fold: Fold

    @property
    def shared_only(self) -> bool:
        """Whether a zero on either side adds nothing. Folds with a norm sum such products."""
        return self.fold.norm is not None


@dataclass(frozen=True)
class RowFunction:
    """A distance that numba compiles from a function of two rows, called lower index first."""

    function: Callable[..., Any]
    #: Ours are `function(u, v, vector)`. A caller's own is `function(u, v, *arguments)`.
    builtin: bool = True
    arguments: tuple[Any, ...] = ()
    #: Calls `pow` or `log`, whose last bit differs between the host and a GPU.
    transcendental: bool = False
    #: Never branches on v, so each `v[k]` may be a SIMD vector that stands for many rows.
    lanewise: bool = False


@dataclass(frozen=True)
class Metric:
    """A named metric: its formula, and how rows and parameters become the formula's operands."""

    name: str
    formula: Fold | RowFunction
    aliases: tuple[str, ...] = ()
    #: The keys allowed in `metric_params`.
    parameters: tuple[str, ...] = ("w",)
    #: Whether the formula follows SciPy's when `w` is given; if not, SciPy computes that case.
    takes_weights: bool = True
    #: A packed formula that gives the same result when every cell is 0 or 1.
    on_bits: Fold | None = None
    #: Rewrites the C-ordered float64 rows. NumPy must do it, on the host, to get SciPy's bits.
    rows: Callable[[np.ndarray], np.ndarray] | None = None
    #: The parameter that is estimated from those rows when it is not given, and how.
    estimate: tuple[str, Callable[[np.ndarray], np.ndarray]] | None = None
    #: Makes the formula's vector from the parameters and d. By default that is `w`.
    vector: Callable[[Mapping[str, Any], int], np.ndarray] | None = None
    #: Rows for which the distance has no value.
    undefined_on: Literal["zero", "constant", "improper"] | None = None
