"""Formulas as LLVM code, on scalars or on SIMD vectors of any width."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from ..formulas.value import Op, Value

DOUBLE, INT32, INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
_INTRINSICS = {"abs": "fabs", "sqrt": "sqrt", "fma": "fma"}


class Lanes(Value):
    """An LLVM value. No instruction gets fast-math flags, so LLVM keeps every rounding."""

    def __init__(self, builder: ir.IRBuilder, code: Any) -> None:
        self.builder, self.code = builder, code

    def emit(self, op: Op, *operands: Value | float) -> Lanes:
        builder = self.builder
        real = shaped_like(DOUBLE, self.code.type)
        args = [x.code if isinstance(x, Lanes) else ir.Constant(real, x) for x in operands]
        if op in _INTRINSICS:
            code = call_intrinsic(builder, _INTRINSICS[op], *args)
        elif op == "less":
            code = builder.fcmp_ordered("<", *args)
        elif op == "differs":
            code = builder.fcmp_unordered("!=", *args)
        elif op == "where":
            code = builder.select(*args)
        elif op == "common_bits":
            code = call_intrinsic(builder, "ctpop", builder.and_(*args))
        else:
            code = getattr(builder, op if _is_integer(args[0].type) else f"f{op}")(*args)
        return Lanes(builder, code)


def code_of(value: Value) -> Any:
    assert isinstance(value, Lanes)
    return value.code


def shaped_like(element: ir.Type, model: ir.Type) -> ir.Type:
    return ir.VectorType(element, model.count) if isinstance(model, ir.VectorType) else element


def splat(builder: ir.IRBuilder, scalar: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, 1)(ir.Undefined), scalar, INT32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(INT32, lanes)(None))


def load_lanes(builder: ir.IRBuilder, pointer: Any, index: Any, lanes: int) -> Any:
    kind = ir.VectorType(pointer.type.pointee, lanes)
    return builder.load(builder.bitcast(builder.gep(pointer, [index]), kind.as_pointer()), align=1)


def store_lanes(builder: ir.IRBuilder, pointer: Any, index: Any, vector: Any) -> None:
    target = builder.bitcast(builder.gep(pointer, [index]), vector.type.as_pointer())
    builder.store(vector, target, align=1)


def call_intrinsic(builder: ir.IRBuilder, name: str, *args: Any, returns: Any = None) -> Any:
    """Call `llvm.<name>` in its version for the first argument's type."""
    kind = args[0].type
    vector = isinstance(kind, ir.VectorType)
    suffix = f"v{kind.count}{kind.element.intrinsic_name}" if vector else kind.intrinsic_name
    signature = ir.FunctionType(kind if returns is None else returns, [x.type for x in args])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, args)


def _is_integer(kind: ir.Type) -> bool:
    return isinstance(getattr(kind, "element", kind), ir.IntType)
