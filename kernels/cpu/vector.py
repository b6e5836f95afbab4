"""A SIMD vector type for kernels, with arithmetic, comparisons, loads and stores.

LLVM will not vectorise a search for a minimum without fast-math, which would lose SciPy's bits.
A scalar operand is converted to the vector's element type and copied to every lane.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

from ..formulas.methods import METHODS
from .lanes import DOUBLE, INT64, Lanes, call_intrinsic, code_of, load_lanes, splat, store_lanes

#: Several registers' worth on most CPUs, which gives each loop independent work to overlap.
LANES = 16
METHOD_CODES = {name: code for code, name in enumerate(METHODS)}


class Vector(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Vector({element})")

    def unify(self, context: Any, other: Any) -> Vector | None:
        return self if isinstance(other, types.Number) else None


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


MASK = Vector(types.boolean)


@lower_cast(types.Number, Vector)
def _broadcast(context: Any, builder: Any, source: Any, target: Vector, value: Any) -> Any:
    return splat(builder, context.cast(builder, value, source, target.element), LANES)


def _common(*kinds: Any) -> Any:
    """The vector type among `kinds`, if there is one."""
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def _as(kind: Any, context: Any, builder: Any, kinds: Any, args: Any) -> list[Any]:
    return [context.cast(builder, x, k, kind) for x, k in zip(args, kinds, strict=True)]


def _operator(functions: list[Any], build: Callable[..., Any], result: Any = None) -> None:
    def typer(x: Any, y: Any) -> Any:
        return _common(x, y) and (result or _common(x, y))

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = _common(*signature.args)
        operands = _as(kind, context, builder, signature.args, args)
        return build(builder, isinstance(kind.element, types.Float), *operands)

    for function in functions:
        type_callable(function)(lambda context: typer)
        for pair in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
            lower_builtin(function, *pair)(lower)


def _instruction(name: str) -> Callable[..., Any]:
    return lambda builder, real, x, y: getattr(builder, f"f{name}" if real else name)(x, y)


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda b, real, x, y: (b.fcmp_ordered if real else b.icmp_signed)(sign, x, y)


_operator([operator.add, operator.iadd], _instruction("add"))
_operator([operator.sub, operator.isub], _instruction("sub"))
_operator([operator.mul, operator.imul], _instruction("mul"))
_operator([operator.truediv], _instruction("div"))
_operator([operator.and_], _instruction("and_"))
_operator([operator.or_], _instruction("or_"))
_operator([operator.lt], _comparison("<"), MASK)
_operator([operator.le], _comparison("<="), MASK)
_operator([operator.gt], _comparison(">"), MASK)
_operator([operator.ge], _comparison(">="), MASK)
_operator([operator.eq], _comparison("=="), MASK)


def _function(function: Any, name: str) -> None:
    type_callable(function)(lambda context: lambda x: _common(x))
    lower_builtin(function, Vector)(
        lambda c, builder, s, args: call_intrinsic(builder, name, *args)
    )


_function(math.sqrt, "sqrt")
_function(abs, "fabs")


def _data(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.CPointer):
        return value
    return context.make_array(kind)(context, builder, value).data


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """`LANES` items of a contiguous array or a pointer, from a flat index. Nothing is checked."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return load_lanes(builder, _data(context, builder, array, args[0]), args[1], LANES)

    return Vector(array.dtype)(array, types.intp), build


@intrinsic
def gather(_: Any, cells: Any, indices: Any) -> Any:
    """`cells[indices[lane]]` in each lane, given two pointers."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_constant_undef(signature.return_type)
        for lane in map(INT64, range(LANES)):
            index = builder.load(builder.gep(args[1], [lane]))
            vector = builder.insert_element(
                vector, builder.load(builder.gep(args[0], [index])), lane
            )
        return vector

    return Vector(cells.dtype)(cells, indices), build


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        (value,) = _as(Vector(array.dtype), context, builder, [vector], args[2:])
        store_lanes(builder, _data(context, builder, array, args[0]), args[1], value)

    return types.void(array, types.intp, vector), build


@intrinsic
def select(_: Any, mask: Any, yes: Any, no: Any) -> Any:
    kind = _common(yes, no)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(args[0], *_as(kind, context, builder, (yes, no), args[1:]))

    return kind(mask, yes, no), build


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A mask as an integer, lane 0 lowest."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(LANES)), INT64)

    return types.int64(mask), build


@intrinsic
def lanes_of(_: Any, word: Any) -> Any:
    """The mask that `bits` turned into `word`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        narrow = builder.trunc(args[0], ir.IntType(LANES))
        return builder.bitcast(narrow, context.get_value_type(MASK))

    return MASK(types.int64), build


@intrinsic
def smallest(_: Any, vector: Any) -> Any:
    """The least lane of a float vector that holds no NaN."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        least = call_intrinsic(builder, "vector.reduce.fmin", *args, returns=args[0].type.element)
        least.fastmath.add("nnan")
        return least

    return vector.element(vector), build


@intrinsic
def zeros_like(_: Any, array: Any) -> Any:
    """A vector of zeros of the array's dtype."""
    kind = Vector(array.dtype)
    return kind(array), lambda context, builder, signature, args: context.get_constant_null(kind)


@intrinsic
def filled(_: Any, value: Any) -> Any:
    kind = Vector(types.float64)
    return kind(value), lambda context, builder, s, args: context.cast(builder, *args, value, kind)


@intrinsic
def transpose(_: Any, source: Any, target: Any, stride: Any) -> Any:
    """Copy a block of 4 x 4 cells, transposed, from one pointer to another."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def mix(x: Any, y: Any, *picks: int) -> Any:
            return builder.shuffle_vector(x, y, ir.VectorType(ir.IntType(32), 4)(list(picks)))

        starts = [builder.mul(args[2], INT64(k)) for k in range(4)]
        rows = [load_lanes(builder, args[0], offset, 4) for offset in starts]
        for k, offset in enumerate(starts):
            low, high = k % 2, k // 2 * 2
            upper, lower = (mix(*rows[r : r + 2], low, low + 4, low + 2, low + 6) for r in (0, 2))
            store_lanes(
                builder, args[1], offset, mix(upper, lower, high, high + 1, high + 4, high + 5)
            )

    return types.void(source, target, types.intp), build


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of a float vector's lanes, in whichever order is fastest."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        while (half := value.type.count // 2) > 0:
            picks = ir.VectorType(ir.IntType(32), half)
            low, high = (picks(list(range(k, k + half))) for k in (0, half))
            value = builder.fadd(*(builder.shuffle_vector(value, value, p) for p in (low, high)))
        return builder.extract_element(value, INT64(0))

    return vector.element(vector), build


@intrinsic
def multiply_add(_: Any, x: Any, y: Any, z: Any) -> Any:
    """`x*y + z`, fused where the CPU can. Not for code that must give SciPy's bits."""
    kind = _common(x, y, z)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call_intrinsic(builder, "fmuladd", *_as(kind, context, builder, (x, y, z), args))

    return kind(x, y, z), build


@intrinsic
def update(_: Any, method: Any, a: Any, b: Any, h: Any, nx: Any, ny: Any, ni: Any) -> Any:
    """`Method.update` of the method with the given code, on vectors or on scalars."""
    return _by_method("update", a, b, h, nx, ny, ni)


@intrinsic
def start(_: Any, method: Any, distance: Any, nx: Any, ni: Any) -> Any:
    """`Method.start`, likewise."""
    return _by_method("start", distance, nx, ni)


def traced(formula: Callable[..., Any], *constants: float) -> Any:
    """A formula as a function for kernels, on vectors or scalars. `constants` end its arguments."""

    @intrinsic
    def apply(_: Any, *operands: Any) -> Any:
        kind = _common(*operands) or types.float64

        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            given = [*cgutils.unpack_tuple(builder, args[0]), *map(DOUBLE, constants)]
            values = _as(
                kind, context, builder, [*operands, *[types.float64] * len(constants)], given
            )
            return code_of(formula(*[Lanes(builder, x) for x in values]))

        return kind(types.StarArgTuple.from_types(operands)), build

    return apply


def _by_method(formula: str, *operands: Any) -> Any:
    kind = _common(*operands) or types.float64

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = [Lanes(builder, x) for x in _as(kind, context, builder, operands, args[1:])]
        cases = [builder.append_basic_block(name) for name in METHODS]
        done = builder.append_basic_block("updated")
        switch = builder.switch(args[0], cases[0])
        with builder.goto_block(done):
            result = builder.phi(context.get_value_type(kind))
        for (name, code), case in zip(METHOD_CODES.items(), cases, strict=True):
            switch.add_case(INT64(code), case)
            builder.position_at_end(case)
            result.add_incoming(code_of(getattr(METHODS[name], formula)(*values)), case)
            builder.branch(done)
        builder.position_at_end(done)
        return result

    return kind(types.int64, *operands), build
