"""The time and the memory that a call takes. Host memory is read from Linux and glibc."""

from __future__ import annotations

import ctypes
import gc
import os
import re
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path
from unittest import mock

from gpu_hclust.backends.cuda import driver

from .inputs import Call

_FIRST_CALL = """
import time, numpy
X = numpy.random.default_rng(0).random((150, 4))
start = time.perf_counter()
import gpu_hclust
gpu_hclust.linkage(X, "average", backend={backend!r})
print(time.perf_counter() - start)
"""


def best_seconds(call: Call, repeats: int = 3) -> float:
    return min(timeit.repeat(call, number=1, repeat=repeats))


def first_call_seconds(backend: str, compiled: bool = True) -> float:
    """Importing the package and clustering 150 rows in a new process, with or without a cache."""
    with tempfile.TemporaryDirectory() as empty:
        caches = {} if compiled else {"NUMBA_CACHE_DIR": empty, "CUPY_CACHE_DIR": empty}
        command = [sys.executable, "-c", _FIRST_CALL.format(backend=backend)]
        return float(subprocess.check_output(command, env=os.environ | caches))


def reset_peak() -> int:
    """Make the process's peak memory forget the past, and return the bytes resident now."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or the next call would reuse freed memory unseen
    Path("/proc/self/clear_refs").write_text("5")
    return peak()


def peak() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def host_bytes(call: Call) -> int:
    """The most memory that the call makes resident, beyond what already was."""
    before = reset_peak()
    call()
    return peak() - before


def device_bytes(call: Call) -> int:
    """The most device memory that our backend holds during the call, plus CuPy's pool."""
    cupy = driver.import_cupy()
    runtime, pool = cupy.cuda.runtime, cupy.get_default_memory_pool()
    live: dict[int, int] = {}
    totals = [0]

    def malloc(size: int, real: Call = runtime.malloc) -> int:
        live[address := real(size)] = size
        totals.append(sum(live.values()))
        return address

    def free(address: int, real: Call = runtime.free) -> None:
        del live[address]
        real(address)

    pool.free_all_blocks()
    with mock.patch.multiple(runtime, malloc=malloc, free=free):
        call()
    return max(totals) + pool.free_bytes()


def synchronized(call: Call, backend: str) -> Call:
    """`call`, made to wait until the device is idle."""

    def waiting() -> object:
        result = call()
        driver.import_cupy().cuda.get_current_stream().synchronize()
        return result

    return waiting if backend == "cuda" else call
