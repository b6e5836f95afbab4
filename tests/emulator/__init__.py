"""Run the CUDA backend's real host code and real kernel source on the CPU. See docs/cuda.md."""

import functools
import importlib.util
import os
import platform
import shutil
import warnings
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest import mock

import pytest

from gpu_hclust.backends.cuda import driver
from gpu_hclust.kernels.cuda import row_function

from . import ptx
from .card import Card, Kernel, KernelError
from .fake_cupy import fake_cupy

__all__ = ["KernelError", "emulated_card", "emulated_device", "require", "to_device"]


def require(present, tool):
    """Skip the test if a tool is missing, or fail if GPU_HCLUST_REQUIRE_TOOLS=1."""
    if not present:
        stop = pytest.fail if os.environ.get("GPU_HCLUST_REQUIRE_TOOLS") == "1" else pytest.skip
        stop(f"needs {tool}")


@functools.cache
def has_gpu():
    driver.why_unavailable.cache_clear()
    return driver.why_unavailable() is None


@contextmanager
def emulated_device(seed=0, **options):
    """Make backend="cuda" work: on the GPU if there is one, else on `emulated_card`.

    Yields the emulated card, or None on a GPU.
    """
    if has_gpu():
        yield None
        return
    with emulated_card(seed, **options) as card:
        yield card


@contextmanager
def emulated_card(seed=0, processors=4, max_threads=1024, memory=1 << 30, capability=(9, 0)):
    """Replace CuPy in the driver module. GPU_HCLUST_EMULATOR_SEED is added to the seed."""
    # This also settles `has_gpu` while CuPy is still the real one.
    if has_gpu() and os.environ.get("GPU_HCLUST_ONLY_GPU") == "1":
        pytest.skip("would not run on the GPU")
    usable = shutil.which("g++") and (platform.system(), platform.machine()) == ("Linux", "x86_64")
    require(usable, "g++ on x86-64 Linux, or a GPU")
    seed += int(os.environ.get("GPU_HCLUST_EMULATOR_SEED", "0"))
    card = Card(seed, processors, max_threads, memory, capability)
    cupy = fake_cupy(card)

    def linked_kernel(device, binary):
        return Kernel(card, ptx.to_cuda(binary.ptx, binary.listed), "band")

    with ExitStack() as stack:
        stack.callback(driver.why_unavailable.cache_clear)
        stack.enter_context(mock.patch.object(driver, "import_cupy", return_value=cupy))
        stack.enter_context(mock.patch.object(driver.Device, "started", False))
        stack.enter_context(mock.patch.object(driver.Device, "linked_kernel", linked_kernel))
        stack.enter_context(mock.patch.object(row_function, "_compile", _compile_without_driver))
        driver.why_unavailable.cache_clear()
        yield card
    if card.allocations:
        raise KernelError(f"{card.used_bytes} bytes of device memory were never freed")


def to_device(array):
    """A copy of a host array on the device in use, emulated or real."""
    return driver.import_cupy().asarray(array)


def has_numba_cuda():
    return importlib.util.find_spec("numba_cuda") is not None


def _compile_without_driver(*arguments, compile=row_function._compile):
    """numba.cuda asks the driver for the compute capability, and for nothing else."""
    if not has_numba_cuda():
        return None
    device = SimpleNamespace(compute_capability=arguments[-1])
    with warnings.catch_warnings(action="ignore"):
        from numba.cuda import dispatcher
    with mock.patch.object(dispatcher, "get_current_device", return_value=device):
        return compile(*arguments)
