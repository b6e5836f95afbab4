"""What numba does not offer: raw pointers, prefetches, atomics and calls by address."""

from __future__ import annotations

import ctypes
import functools
import math
import platform
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import inline
from .lanes import INT32, INT64, call_intrinsic

_ALIGNMENT = 128
_NO_BYTES = ctypes.c_char * 0
_BYTES = ir.IntType(8).as_pointer()


def aligned(shape: tuple[int, ...], dtype: Any = np.float64) -> np.ndarray:
    """An uninitialised array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, raw, -address_of(raw) % _ALIGNMENT)


def address_of(array: np.ndarray) -> int:
    """The address of a writable, contiguous array: three times quicker than `array.ctypes`."""
    return ctypes.addressof(_NO_BYTES.from_buffer(array))


@functools.cache
def host_has(feature: str) -> bool:
    """Whether the CPU that numba compiles for has an LLVM feature, such as "avx512f"."""
    from numba.core.registry import cpu_target

    return f"+{feature}" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def has_fused_add() -> bool:
    """Whether a fused multiply-add is an instruction here, rather than a slow library call."""
    return host_has("fma") or platform.machine() in ("arm64", "aarch64")


@intrinsic
def pointer(_: Any, address: Any, item: Any) -> Any:
    """An address as a pointer to `item`, a NumPy scalar type or a numba type.

    A record is a pointer already, so for one this gives the record at that address.
    """
    kind = item.instance_type
    kind = kind if isinstance(kind, types.Record) else types.CPointer(kind)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(kind))

    return kind(types.intp, item), build


@intrinsic
def address(_: Any, target: Any) -> Any:
    """The inverse of `pointer`."""
    return types.intp(target), lambda context, builder, s, args: builder.ptrtoint(args[0], INT64)


@intrinsic
def shifted(_: Any, items: Any, index: Any) -> Any:
    """A pointer to item `index` of a contiguous array or of a pointer."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = args[0]
        if not isinstance(items, types.CPointer):
            start = context.make_array(items)(context, builder, start).data
        return builder.gep(start, [args[1]])

    return types.CPointer(items.dtype)(items, types.intp), build


@inline
def first_line(cells: np.ndarray) -> Any:
    """A pointer to the first float that starts a cache line."""
    return pointer((address(shifted(cells, 0)) + 63) & -64, np.float64)


@intrinsic
def prefetch(_: Any, target: Any) -> Any:
    """Start loading what a pointer points to. It never faults."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [_BYTES, INT32, INT32, INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(args[0], _BYTES), INT32(0), INT32(3), INT32(1)])

    return types.void(target), build


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest set bit of a nonzero word."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call_intrinsic(builder, "cttz", args[0], cgutils.true_bit)

    return types.int64(types.int64), build


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call_intrinsic(builder, "ctpop", args[0])

    return types.int64(types.int64), build


@intrinsic
def stack_cells(_: Any, count: Any, item: Any) -> Any:
    """A pointer to a constant number of uninitialised cells, valid until the caller returns."""
    if not isinstance(count, types.IntegerLiteral):
        return None

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_data_type(item.instance_type)
        with builder.goto_entry_block():
            return builder.alloca(kind, size=count.literal_value)

    return types.CPointer(item.instance_type)(count, item), build


@intrinsic
def load_acquire(_: Any, cell: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(args[0], "acquire", 8)

    return types.int64(cell), build


@intrinsic
def store_release(_: Any, cell: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store_atomic(args[1], args[0], "release", 8)

    return types.void(cell, types.int64), build


@intrinsic
def swap_if(_: Any, cell: Any, expected: Any, value: Any) -> Any:
    """Atomically replace `expected` by `value`, and say whether that happened."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_value(builder.cmpxchg(*args, "acquire", "monotonic"), 1)

    return types.boolean(cell, types.int64, types.int64), build


@intrinsic
def count_up(_: Any, cell: Any) -> Any:
    """Atomically add one, and return the old count. Later counters see this thread's writes."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", args[0], INT64(1), "acq_rel")

    return types.int64(cell), build


@intrinsic
def call(_: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at `address` with a tuple of arguments, ignoring its result."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        values = cgutils.unpack_tuple(builder, args[1])
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.inttoptr(args[0], kind.as_pointer()), values)

    return types.void(types.intp, arguments), build


def opaque(builder: ir.IRBuilder, constant: Any) -> Any:
    """A constant that LLVM cannot fold away."""
    kind = ir.FunctionType(INT64, [INT64])
    hidden = builder.asm(kind, "", "=r,0", [builder.bitcast(constant, INT64)], side_effect=False)
    return builder.bitcast(hidden, constant.type)
