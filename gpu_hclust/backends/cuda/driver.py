"""Everything that touches CuPy. Nothing here runs, or imports it, until a device is needed."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..._arrays import on_device
from ..._errors import BackendUnavailableError, InsufficientMemoryError

_INSTALL = (
    'Install it with `pip install "gpu-hclust[cuda13]"`, or "gpu-hclust[cuda12]" if nvidia-smi '
    "shows CUDA 12."
)
_OLDEST = (7, 5)
# The same codes in the runtime API and the driver API.
_OUT_OF_MEMORY, _NOT_INITIALIZED, _TAKEN = 2, 3, 46


def import_cupy() -> Any:
    import cupy

    return cupy


@functools.cache
def why_unavailable() -> str | None:
    try:
        cupy = import_cupy()
    except Exception as error:  # a broken installation raises more than ImportError
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            return f"CuPy is not installed. {_INSTALL}"
        return f"CuPy is installed but fails to load ({str(error).strip()}). {_INSTALL}"
    runtime = cupy.cuda.runtime
    try:
        if runtime.driverGetVersion() == 0:
            return "no NVIDIA driver was found. Install one from https://www.nvidia.com/drivers."
        runtime.getDeviceCount()
        cause = _why_too_old(cupy.cuda.Device())
    except RuntimeError as error:
        if _status(error) == _NOT_INITIALIZED:
            return (
                f"CUDA cannot start ({error}). It never can in a process forked from one that "
                'has used it: start workers with "spawn" or "forkserver".'
            )
        return (
            f"no usable CUDA device was found ({error}). Check nvidia-smi and "
            f"CUDA_VISIBLE_DEVICES, and that CuPy suits the driver. {_INSTALL}"
        )
    try:
        cupy.cuda.nvrtc.getVersion()
    except Exception as error:  # CuPy loads the library only now
        return f"CuPy cannot load the NVRTC compiler ({error}). {_INSTALL}"
    return cause


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=why_unavailable.cache_clear)


def _capability(card: Any) -> tuple[int, int]:
    return divmod(int(card.compute_capability), 10)


def _why_too_old(card: Any) -> str | None:
    major, minor = _capability(card)
    if (major, minor) >= _OLDEST:
        return None
    return f"GPU {card.id} has compute capability {major}.{minor}, and 7.5 or higher is needed."


def adopt(y: Any) -> Any:
    """View a DLPack or `__cuda_array_interface__` array as a CuPy array, without a copy."""
    if cause := why_unavailable():
        raise BackendUnavailableError(f"The input is on a GPU, but {cause}")
    cupy = import_cupy()
    if isinstance(y, cupy.ndarray):
        return y
    if hasattr(y, "__dlpack__"):
        return cupy.from_dlpack(y)
    # CuPy would copy it to the current GPU. An empty array has no address.
    address = y.__cuda_array_interface__["data"][0]
    home = cupy.cuda.runtime.pointerGetAttributes(address).device if address else None
    with cupy.cuda.Device(home):
        return cupy.asarray(y)


def card_of(data: Any) -> Any:
    """A context in which the GPU that holds `data` is current; for host data, the current GPU."""
    return import_cupy().cuda.Device(data.device.id if on_device(data) else None)


def free_bytes(data: Any) -> int:
    """Room on the GPU for `data`, counting what CuPy's pool would give back."""
    cupy = import_cupy()
    try:
        with card_of(data):  # making a GPU current already creates its context
            return cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()
    except RuntimeError as error:
        if _status(error) not in (_OUT_OF_MEMORY, _TAKEN):
            raise
        return 0  # too full even for a context, or in another process's exclusive use


def _status(error: BaseException) -> int | None:
    return getattr(error, "status", None)


class Buffer(NamedTuple):
    """A run of device memory. It owns nothing, so a traceback cannot keep the memory alive."""

    address: int
    size: int
    dtype: np.dtype

    def part(self, start: int, stop: int | None = None) -> Buffer:
        stop = self.size if stop is None else stop
        assert 0 <= start <= stop <= self.size
        return Buffer(self.address + start * self.dtype.itemsize, stop - start, self.dtype)


@functools.cache
def _raw_kernel(
    cupy: Any, code: str, name: str, options: tuple[str, ...], cooperative: bool
) -> Any:
    return cupy.RawKernel(code, name, options, enable_cooperative_groups=cooperative)


class Device:
    """One call's use of a GPU, on the caller's current stream. Made by `open_device`."""

    #: Whether this process has paid for CuPy's import and a context.
    started = False

    def __init__(self, card: Any, cleanup: ExitStack) -> None:
        self._cupy, self._card, self._cleanup = import_cupy(), card, cleanup
        self.capability = _capability(card)
        self.processors: int = card.attributes["MultiProcessorCount"]

    def empty(self, size: int, dtype: DTypeLike) -> Buffer:
        """Memory that lasts until the device is closed. It bypasses CuPy's pool."""
        runtime, dtype = self._cupy.cuda.runtime, np.dtype(dtype)
        nbytes = max(1, size * dtype.itemsize)
        try:
            address = runtime.malloc(nbytes)
        except RuntimeError as error:
            if _status(error) != _OUT_OF_MEMORY:
                raise
            self._cupy.get_default_memory_pool().free_all_blocks()
            address = runtime.malloc(nbytes)
        self._cleanup.callback(self._free, address)
        return Buffer(address, size, dtype)

    def zeros(self, size: int, dtype: DTypeLike) -> Buffer:
        buffer = self.empty(size, dtype)
        self.clear(buffer)
        return buffer

    def clear(self, buffer: Buffer) -> None:
        cuda, nbytes = self._cupy.cuda, buffer.size * buffer.dtype.itemsize
        cuda.runtime.memsetAsync(buffer.address, 0, nbytes, cuda.get_current_stream().ptr)

    def upload(self, host: np.ndarray, buffer: Buffer | None = None) -> Buffer:
        """Copy a contiguous array to the start of `buffer`, or to new memory."""
        buffer = (buffer or self.empty(host.size, host.dtype)).part(0, host.size)
        if host.size:
            self._view(buffer).set(host.reshape(-1))
            self.synchronize()  # a copy from pinned memory would outlive `host` otherwise
        return buffer

    def download(self, buffer: Buffer, out: np.ndarray | None = None) -> np.ndarray:
        """Waits for the kernels before it."""
        return self._view(buffer).get(
            out=np.empty(buffer.size, buffer.dtype) if out is None else out
        )

    def synchronize(self) -> None:
        self._cupy.cuda.get_current_stream().synchronize()

    def kernel(self, code: str, name: str, options: tuple[str, ...], cooperative: bool) -> Any:
        """Compiled on first use, and kept on disk by CuPy."""
        return _raw_kernel(self._cupy, code, name, options, cooperative)

    def linked_kernel(self, binary: Any) -> Any:
        """The kernel in a `row_function.Binary`."""
        module = self._cupy.cuda.Module()
        module.load(binary.cubin)
        return module.get_function(binary.name)

    def launch(self, kernel: Any, grid: tuple[int, ...], threads: int, *arguments: Any) -> None:
        """A Python int is passed as a C int; other scalars must have their NumPy type."""
        kernel(grid, (threads,), tuple(map(self._argument, arguments)))

    def _argument(self, value: Any) -> Any:
        if isinstance(value, Buffer):
            return self._view(value)
        return np.int32(value) if isinstance(value, int) else value

    def _view(self, buffer: Buffer) -> Any:
        cuda, nbytes = self._cupy.cuda, buffer.size * buffer.dtype.itemsize
        memory = cuda.UnownedMemory(buffer.address, nbytes, None, self._card.id)
        return self._cupy.ndarray((buffer.size,), buffer.dtype, cuda.MemoryPointer(memory, 0))

    def _free(self, address: int) -> None:
        with suppress(RuntimeError):  # after a device fault every call fails; report the first
            self.synchronize()
            self._cupy.cuda.runtime.free(address)


@contextmanager
def open_device(data: Any) -> Iterator[Device]:
    """The GPU that holds `data`, else the current one. Leaving frees all that was allocated."""
    try:
        with card_of(data) as card, ExitStack() as cleanup:
            if cause := _why_too_old(card):
                raise BackendUnavailableError(f"backend='cuda' is not available: {cause}")
            Device.started = True
            yield Device(card, cleanup)
    except RuntimeError as error:
        if _status(error) != _OUT_OF_MEMORY:
            raise
        raise InsufficientMemoryError(
            "The GPU ran out of memory during the call: something else took memory that was free "
            f"at its start. {free_bytes(data):,} bytes are free now. Free some, or pass "
            "backend='cpu'."
        ) from error
