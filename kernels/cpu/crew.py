"""Hand parts of a microsecond-sized task to threads that spin, waiting for them.

The leader offers part p to helper p, does part 0, and then takes back every part that is still
on offer. A helper that is late or descheduled therefore costs nothing, and none has to exist.
"""

from __future__ import annotations

import ctypes
import sys

import numpy as np

from .jit import inline
from .machine import aligned, call, load_acquire, shifted, store_release, swap_if

#: A post is a row of words, alone in its cache lines. After the status come the part's results.
_STATUS, _YIELD, VALUE, COLUMN, _WORDS = 0, 1, 2, 3, 16
_IDLE, _OFFERED, _TAKEN, _DISMISSED = 0, 1, 2, 3
_SPINS_PER_YIELD = 1 << 20  # a third of a millisecond; yielding sooner hands whole time slices away

if sys.platform == "win32":
    _yield_core = ctypes.windll.kernel32.SwitchToThread
else:
    _yield_core = ctypes.CDLL(None).sched_yield
_YIELD_ADDRESS = ctypes.cast(_yield_core, ctypes.c_void_p).value


def make_posts(count: int) -> np.ndarray:
    posts = aligned((count, _WORDS), np.int64)
    posts[:, _STATUS], posts[:, _YIELD] = _DISMISSED, _YIELD_ADDRESS
    return posts


def summon(posts: np.ndarray) -> None:
    posts[:, _STATUS] = _IDLE


def dismiss(posts: np.ndarray) -> None:
    posts[:, _STATUS] = _DISMISSED


@inline
def offer(posts: np.ndarray, part: int) -> None:
    store_release(shifted(posts, part * _WORDS), _OFFERED)


@inline
def take(posts: np.ndarray, part: int) -> bool:
    status = shifted(posts, part * _WORDS)
    return load_acquire(status) == _OFFERED and swap_if(status, _OFFERED, _TAKEN)


@inline
def finish(posts: np.ndarray, part: int) -> None:
    store_release(shifted(posts, part * _WORDS), _IDLE)


@inline
def await_finish(posts: np.ndarray, part: int) -> None:
    _wait_while(posts, part, _TAKEN)


@inline
def await_offer(posts: np.ndarray, part: int) -> bool:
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
def _wait_while(posts: np.ndarray, part: int, status: int) -> int:
    spins = 0
    while True:
        seen = load_acquire(shifted(posts, part * _WORDS))
        if seen != status:
            return seen
        spins += 1
        if spins % _SPINS_PER_YIELD == 0:  # the thread that we wait for may need this core
            call(posts[part, _YIELD], ())
