"""A stand-in for `cupy.ndarray` that refuses what CuPy's refuses."""

import ctypes
import operator
from types import SimpleNamespace

import numpy as np

_VIEWS = (operator.getitem, np.transpose, np.ndarray.diagonal, np.ndarray.view)
_METHODS = ("min", "max", "all", "any", "sum", "astype", "diagonal", "reshape", "copy", "view")


class DeviceArray:
    """Wraps a NumPy array that plays the part of device memory."""

    __array_ufunc__ = None  # NumPy's functions and operators must not take it
    __hash__ = None

    def __init__(self, shape, dtype, memptr):
        nbytes = int(np.prod(shape)) * np.dtype(dtype).itemsize
        cells = (ctypes.c_char * nbytes).from_address(memptr.ptr)
        self._cells = np.frombuffer(cells, dtype).reshape(shape)
        self.device = memptr.device

    @classmethod
    def wrap(cls, cells, device):
        array = cls.__new__(cls)
        array._cells, array.device = np.asarray(cells), device
        if not array.dtype.isnative or array.dtype.char not in "?bhilqBHILQefdFD":
            raise ValueError(f"Unsupported dtype {array.dtype}")
        return array

    def __getattr__(self, name):
        if name in ("shape", "dtype", "ndim", "size", "nbytes", "itemsize", "strides"):
            return getattr(self._cells, name)
        if name in _METHODS:
            return lambda *args, **kwargs: self._apply(getattr(np.ndarray, name), *args, **kwargs)
        raise AttributeError(f"The emulated device array has no {name!r}.")

    def _apply(self, function, *operands, **options):
        from_host = any(isinstance(operand, np.ndarray) for operand in operands)
        if from_host and function is not operator.getitem:
            raise TypeError("Unsupported type <class 'numpy.ndarray'>")
        operands = [getattr(operand, "_cells", operand) for operand in (self, *operands)]
        if from_host or function not in _VIEWS:
            if not self.device.is_current:
                raise ValueError("The device where the array resides is not the current device")
            self.device.card.stream.synchronize()
        if function not in (*_VIEWS, np.ndarray.reshape, np.ndarray.copy):
            operands = map(_flushed, operands)
        with np.errstate(all="ignore"):
            return self.wrap(function(*operands, **options), self.device)

    @property
    def flags(self):
        flags = self._cells.flags
        return SimpleNamespace(c_contiguous=flags.c_contiguous, f_contiguous=flags.f_contiguous)

    @property
    def T(self):
        return self._apply(np.transpose)

    @property
    def data(self):
        return SimpleNamespace(ptr=self._cells.ctypes.data)

    @property
    def __cuda_array_interface__(self):
        self.device.card.homes[self.data.ptr] = self.device.id
        return {**self._cells.__array_interface__, "version": 3}

    def __dlpack_device__(self):
        return 2, self.device.id

    def __dlpack__(self, **options):
        return self  # stands for the capsule

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    def __len__(self):
        return len(self._cells)

    def __bool__(self):
        return bool(self.get())

    def __float__(self):
        return float(self.get())

    def __int__(self):
        return int(self.get())

    def get(self, out=None):
        self.device.card.stream.synchronize()  # the current device's, wherever the array is
        if out is None:
            return self._cells.copy(order="C")
        self._check_copy(out)
        out[...] = self._cells
        return out

    def set(self, host):
        self._check_copy(host)
        self.device.card.stream.enqueue(
            lambda: np.copyto(self._cells, host)
        )  # as if it were pinned

    def _check_copy(self, host):
        if type(host) is not np.ndarray and not isinstance(host, np.memmap):
            raise TypeError("Only numpy.ndarray can be copied to or from a device array")
        if host.dtype != self.dtype or host.shape != self.shape or not host.flags.c_contiguous:
            raise ValueError(f"Cannot copy {host.dtype}{host.shape} and {self.dtype}{self.shape}")


def _flushed(cells):
    """CuPy's own kernels take float32's subnormals for zeros."""
    if not isinstance(cells, np.ndarray) or cells.dtype != np.float32:
        return cells
    return np.where(np.abs(cells) < np.finfo(np.float32).tiny, 0, cells)


def _forward(function):
    return lambda self, *operands: self._apply(function, *operands)


_OPERATORS = "getitem add sub mul truediv neg abs invert and or eq ne lt le gt ge"
for _name in (f"__{name}__" for name in _OPERATORS.split()):
    setattr(DeviceArray, _name, _forward(getattr(operator, _name)))
