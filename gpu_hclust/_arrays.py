"""Take in a caller's array, on the host or on a GPU, without copying it."""

from __future__ import annotations

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

_DLPACK_CUDA = (2, 13)  # device memory, managed memory


def as_array(y: Any) -> Any:
    """View `y` as a NumPy array of real numbers, or as a CuPy array if it lives on a GPU."""
    if type(y) is not np.ndarray:
        y = _view(y)
    if y.dtype.kind in "biuf":
        return y
    if y.dtype.kind == "c":
        raise ValueError("The input is complex. Pass real numbers, such as abs(X).")
    # JAX's narrow types, such as bfloat16, are of kind V too.
    if y.dtype.kind in "mMV" and not np.can_cast(y.dtype, np.float64):
        raise ValueError(f"The input must hold numbers, but its dtype is {y.dtype}.")
    try:
        with located(y):
            return y.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"The input must hold numbers only: {error}.") from None


def is_sparse(y: Any) -> bool:
    sparse = type(y) is not np.ndarray and sys.modules.get("scipy.sparse")
    return bool(sparse and sparse.issparse(y))


def as_rows(y: Any) -> Any:
    """As `as_array`, but a sparse matrix becomes a float64 CSR copy with no repeated entries."""
    if not is_sparse(y):
        return as_array(y)
    from scipy.sparse import csr_array

    if y.ndim != 2 or y.shape[1] >= 2**31:
        raise ValueError(f"Sparse input must be rows of under 2**31 columns, not shape {y.shape}.")
    rows = csr_array(y, copy=True)
    rows.check_format()
    rows.sum_duplicates()  # in the input's own dtype, as toarray() would
    rows.data = as_array(rows.data).astype(np.float64)
    rows.eliminate_zeros()
    return rows


def on_device(array: Any) -> bool:
    """Whether a result of `as_array` lives on a GPU."""
    return not (array is None or isinstance(array, (np.ndarray, np.generic)) or is_sparse(array))


def located(array: Any) -> AbstractContextManager[Any]:
    """A context for computing with `array`: CuPy needs the GPU that holds it to be current."""
    return array.device if on_device(array) else nullcontext()


def to_host(array: Any) -> np.ndarray:
    """The values as a NumPy array. Of sparse rows, take only a few at a time."""
    if is_sparse(array):
        return array.toarray()
    if not on_device(array):
        return array
    with located(array):  # or the copy would go to another GPU's stream
        return array.get()


def host_floats(array: Any) -> np.ndarray:
    """The C-ordered float64 array that SciPy would work on; a copy only if it must be."""
    return np.ascontiguousarray(to_host(array), dtype=np.float64)


def host_floats_bytes(array: Any) -> int:
    """The memory that `host_floats` takes."""
    if array is None or is_sparse(array):
        return 0
    converted = 0 if array.dtype == np.float64 and array.flags.c_contiguous else 8 * array.size
    return converted + (array.nbytes if on_device(array) else 0)


def _view(y: Any) -> Any:
    torch = sys.modules.get("torch")
    if torch and isinstance(y, torch.Tensor):
        # NumPy and CuPy have no gradients and no bfloat16.
        y = (y.float() if y.dtype == torch.bfloat16 else y).detach()
        if not y.is_cuda:
            return y.numpy(force=True)
    if lives_on_gpu(y):
        from .backends.cuda import adopt

        return adopt(y)
    if is_sparse(y):
        raise TypeError(
            "This call takes no sparse input. Pass X.toarray(), or the distances from pdist(X)."
        )
    masked = sys.modules.get("numpy.ma")
    if masked and masked.is_masked(y):
        raise ValueError("The input has masked cells. Fill them, or drop their rows.")
    if hasattr(y, "columns") and hasattr(y, "dtypes"):
        return _frame(y)
    try:
        return np.asarray(y)
    except ValueError as error:
        raise ValueError(f"Every row of the input must have the same length: {error}") from None


def _frame(frame: Any) -> np.ndarray:
    """The values of a pandas or polars frame. An error names the column at fault."""
    # Beside numbers, polars would hand over its dates as plain counts.
    dated = [hasattr(dtype, "is_temporal") and dtype.is_temporal() for dtype in frame.dtypes]
    if not any(dated) and (values := np.asarray(frame)).dtype.kind in "biufc":
        return values
    values = np.empty(frame.shape)
    columns = frame.items() if hasattr(frame, "items") else ((c.name, c) for c in frame)
    for j, (name, column) in enumerate(columns):
        try:
            values[:, j] = as_array(column.astype(float) if _has_gaps(column) else column)
        except ValueError as error:
            raise ValueError(
                f"Column {name!r} does not hold real numbers. Drop it, or encode it. {error}"
            ) from None
    return values


def _has_gaps(column: Any) -> bool:
    """Whether a pandas column of numbers holds NA, which NumPy cannot convert."""
    return getattr(column.dtype, "kind", "O") in "biuf" and column.hasnans


def lives_on_gpu(y: Any) -> bool:
    if hasattr(type(y), "__dlpack_device__"):
        return y.__dlpack_device__()[0] in _DLPACK_CUDA
    return hasattr(y, "__cuda_array_interface__")
