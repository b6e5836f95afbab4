"""An emulated GPU: its memory, its launch limits, and a record of what ran on it."""

import ctypes
import itertools
import math
import os
import threading
from collections import Counter

import numpy as np

from . import build
from .arrays import DeviceArray

_POISON = 0xF7  # a huge negative double, a negative index: either derails a kernel that reads it
_GUARD = 0 if build.SANITIZE else 128  # under ASan, its own red zones do better
_ALIGNMENT = 256
_MAX_GRID, _MAX_BLOCK = (2**31 - 1, 65_535, 65_535), (1024, 1024, 64)
_ONE_LAUNCH_AT_A_TIME = threading.Lock()

_libc = ctypes.CDLL(None)


class CUDARuntimeError(RuntimeError):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


class KernelError(AssertionError):
    """Something that a real GPU would punish with a fault, a hang or silent garbage."""


class _Launch(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("dynamic_shared", ctypes.c_uint),
        ("cooperative", ctypes.c_uint),
        ("seed", ctypes.c_uint),
        ("releases", ctypes.c_ulonglong),
    )


class Stream:
    """The default stream works at once. Any other puts its work off until the host waits for it."""

    def __init__(self, card):
        self._card, self.ptr, self.pending, self.enqueued = card, len(card.streams), [], 0
        card.streams.append(self)

    def enqueue(self, work):
        self.enqueued += 1
        self.pending.append(work)
        if not self.ptr:
            self.synchronize()

    def synchronize(self):
        while self.pending:
            self.pending.pop(0)()

    def use(self):
        self._card.current_streams[self._card.current_device] = self


class Card:
    def __init__(self, seed, processors, max_threads, memory, capability):
        self.seed, self.processors, self.max_threads = seed, processors, max_threads
        self.memory, self.capability = memory, capability
        self.current_device, self.process = 0, os.getpid()
        #: By `ptr`, and by device.
        self.streams, self.current_streams = [], {}
        Stream(self)
        #: The device of each address that an array has exported.
        self.homes = {}
        #: Bytes, by address.
        self.allocations = {}
        self.peak_bytes = 0
        #: By kernel name.
        self.launches, self.grid_barriers, self.most_blocks = Counter(), Counter(), Counter()

    @property
    def used_bytes(self):
        return sum(self.allocations.values())

    @property
    def stream(self):
        return self.current_streams.get(self.current_device, self.streams[0])

    def get_device(self):
        if os.getpid() != self.process:
            raise CUDARuntimeError(3, "cudaErrorInitializationError: initialization error")
        return self.current_device

    def set_device(self, device):
        self.current_device = device

    def memset(self, address, value, size, stream):
        self.streams[stream].enqueue(lambda: ctypes.memset(address, value, size))

    def malloc(self, size):
        if self.used_bytes + size > self.memory:
            raise CUDARuntimeError(2, "cudaErrorMemoryAllocation: out of memory")
        base = ctypes.c_void_p()
        _libc.posix_memalign(ctypes.byref(base), _ALIGNMENT, ctypes.c_size_t(size + 2 * _GUARD))
        ctypes.memset(base, _POISON, size + 2 * _GUARD)
        self.allocations[base.value + _GUARD] = size
        self.peak_bytes = max(self.peak_bytes, self.used_bytes)
        return base.value + _GUARD

    def free(self, address):
        if self.stream.pending:
            raise KernelError("memory was freed while work was pending")
        size = self.allocations.pop(address)
        guards = [ctypes.string_at(start, _GUARD) for start in (address - _GUARD, address + size)]
        ctypes.memset(address, _POISON, size)
        _libc.free(ctypes.c_void_p(address - _GUARD))
        if set(b"".join(guards)) - {_POISON}:
            raise KernelError(f"a kernel wrote outside an allocation of {size} bytes")


class Kernel:
    """A stand-in for `cupy.RawKernel`."""

    def __init__(self, card, code, name, cooperative=False):
        self._card, self._name, self._cooperative = card, name, cooperative
        self.max_threads_per_block = card.max_threads
        library = build.load("#define __CUDA_ARCH__ {}{}0\n".format(*card.capability) + code)
        self._start, types = library[f"start_{name}"], library[f"types_of_{name}"]
        self._start.restype, types.restype = ctypes.c_char_p, ctypes.POINTER(ctypes.c_int)
        codes = types()
        self._types = list(itertools.takewhile(bool, (codes[k] for k in itertools.count())))

    def __call__(self, grid, block, args, shared_mem=0):
        if type(grid) is not tuple or type(block) is not tuple:
            raise TypeError("The grid and the block must be tuples")
        grid, block = (*grid, 1, 1)[:3], (*block, 1, 1)[:3]
        self._check_shape(grid, block, shared_mem)
        if len(args) != len(self._types):
            raise KernelError(f"{self._name} takes {len(self._types)} arguments, not {len(args)}")
        values = [self._value(k, argument) for k, argument in enumerate(args)]
        self._card.stream.enqueue(lambda: self._run(grid, block, shared_mem, values))

    def _run(self, grid, block, shared_mem, values):
        card = self._card
        pointers = (ctypes.c_void_p * len(values))(*[value.ctypes.data for value in values])
        launch = _Launch(grid, block, shared_mem, self._cooperative, card.seed)
        with _ONE_LAUNCH_AT_A_TIME:
            error = self._start(ctypes.byref(launch), pointers)
        if error:
            raise KernelError(f"{self._name}: {error.decode()}")
        card.launches[self._name] += 1
        card.grid_barriers[self._name] += launch.releases
        card.most_blocks[self._name] = max(card.most_blocks[self._name], math.prod(grid))

    def _check_shape(self, grid, block, shared_mem):
        sides = zip((*grid, *block), (*_MAX_GRID, *_MAX_BLOCK), strict=True)
        if not all(1 <= side <= most for side, most in sides) or math.prod(block) > 1024:
            raise KernelError(f"{self._name}: invalid configuration {grid}, {block}")
        if shared_mem > 48 << 10:
            raise KernelError(f"{self._name}: more than 48 KiB of shared memory")
        if self._cooperative and math.prod(grid) > self._card.processors:
            raise KernelError(f"{self._name}: too many blocks to be co-resident")

    def _value(self, position, argument):
        code = self._types[position]
        pointer, kind, size = code >> 24, chr(code >> 16 & 0xFF), code & 0xFFFF
        wanted = f"argument {position} of {self._name} must be {kind}{size}{'*' * pointer}"
        if isinstance(argument, np.ndarray) or isinstance(argument, DeviceArray) != bool(pointer):
            raise KernelError(f"{wanted}, not {type(argument).__name__}")
        value = argument if pointer else np.array(argument)
        given = value.dtype.kind, value.dtype.itemsize
        # An array of structs is allocated as bytes or as whole words, and void* takes anything.
        allowed = [("u", 1), ("u", size)] if kind == "V" else [(kind, size)]
        if given not in allowed and kind != "?":
            raise KernelError(f"{wanted}, not {value.dtype}")
        if not pointer:
            return value
        if not argument.device.is_current:
            raise KernelError(f"argument {position} of {self._name} is on another device")
        return np.array(argument.data.ptr, np.uintp)
