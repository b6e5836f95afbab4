"""Hand parts of a microsecond-sized task to threads that spin, waiting for them.

The leader offers part p to helper p, does part 0, and then takes back every part that is still
on offer. A helper that is late or descheduled therefore costs nothing, and none has to exist.
"""

from __future__ import annotations

import ctypes
import sys
from typing import Any

import numpy as np

from .jit import inline
from .machine import aligned, call, load_acquire, shifted, store_release, swap_if

#: A post is a row of words, alone in its cache lines. After the status come the part's results.
_STATUS, _YIELD, _VALUE, _INDEX, _WORDS = 0, 1, 2, 3, 16
_IDLE, _OFFERED, _TAKEN, _DISMISSED = 0, 1, 2, 3
_SPINS_PER_YIELD = 1 << 20  # a third of a millisecond; yielding sooner hands whole time slices away

if sys.platform == "win32":
    _yield_core = ctypes.windll.kernel32.SwitchToThread
else:
    _yield_core = ctypes.CDLL(None).sched_yield
_YIELD_ADDRESS = ctypes.cast(_yield_core, ctypes.c_void_p).value
_VACANT = np.array([_DISMISSED, _YIELD_ADDRESS, *[0] * (_WORDS - 2)], np.int64)


def make_posts(count: int) -> np.ndarray:
    posts = aligned((count, _WORDS), np.int64) if count > 1 else np.empty((1, _WORDS), np.int64)
    posts[:] = _VACANT
    return posts


def summon(posts: np.ndarray) -> None:
    posts[:, _STATUS] = _IDLE


def dismiss(posts: np.ndarray) -> None:
    posts[:, _STATUS] = _DISMISSED


@inline
def offer(posts: Any, part: int) -> None:
    store_release(shifted(posts, part * _WORDS), _OFFERED)


@inline
def take(posts: Any, part: int) -> bool:
    status = shifted(posts, part * _WORDS)
    return load_acquire(status) == _OFFERED and swap_if(status, _OFFERED, _TAKEN)


@inline
def leave_result(posts: Any, part: int, value: float, index: int) -> None:
    post = shifted(posts, part * _WORDS)
    post[_VALUE], post[_INDEX] = np.float64(value).view(np.int64), index


@inline
def result(posts: Any, part: int) -> tuple[float, int]:
    post = shifted(posts, part * _WORDS)
    return np.int64(post[_VALUE]).view(np.float64), post[_INDEX]


@inline
def finish(posts: Any, part: int) -> None:
    store_release(shifted(posts, part * _WORDS), _IDLE)


@inline
def await_finish(posts: Any, part: int) -> None:
    _wait_while(posts, part, _TAKEN)


@inline
def await_offer(posts: Any, part: int) -> bool:
    """Wait until the part is taken for this helper. False once it is dismissed."""
    while True:
        status = _wait_while(posts, part, _IDLE)
        if status == _DISMISSED:
            return False
        if status == _TAKEN:
            _wait_while(posts, part, _TAKEN)
        elif take(posts, part):
            return True


@inline
def _wait_while(posts: Any, part: int, status: int) -> int:
    spins = 0
    while True:
        seen = load_acquire(shifted(posts, part * _WORDS))
        if seen != status:
            return seen
        spins += 1
        if spins % _SPINS_PER_YIELD == 0:  # the thread that we wait for may need this core
            call(shifted(posts, part * _WORDS)[_YIELD], ())
