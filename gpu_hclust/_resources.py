"""The memory and the cores that this process may use."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
# Limit, usage, and the part of the usage that is file cache, for cgroup v2 and v1.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ("active_file", "inactive_file")),
    (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
)


def free_host_bytes() -> tuple[int, str]:
    """The bytes that can be allocated now, and the name of what sets that bound."""
    import psutil

    bounds = [(psutil.virtual_memory().available, "free host memory")]
    if sys.platform == "linux":
        bounds += [(room, "the cgroup's memory limit") for room in _cgroup_room()]
        process = psutil.Process()
        address_space = process.rlimit(psutil.RLIMIT_AS)[0]
        if address_space != psutil.RLIM_INFINITY:
            bounds.append((address_space - process.memory_info().vms, "the ulimit -v setting"))
    room, source = min(bounds)
    return max(0, room), source


def usable_cores() -> int:
    """The cores that the process may run on, within its container's CPU quota."""
    if sys.platform != "linux":
        return os.cpu_count() or 1
    cores = len(os.sched_getaffinity(0))
    for group in _cgroups("cpu"):
        with suppress(OSError, ValueError):  # no such file, or no quota
            quota, period = (group / "cpu.max").read_text().split()
            cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def _cgroup_room() -> Iterator[int]:
    for group in _cgroups("memory"):
        for limit, usage, cache in _MEMORY_FILES:
            with suppress(OSError, ValueError):  # the other version, or no limit
                room = int((group / limit).read_text()) - int((group / usage).read_text())
                stat = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                yield room + sum(int(stat.get(key, 0)) for key in cache)


def _cgroups(controller: str) -> Iterator[Path]:
    """The process's control groups and their ancestors, any of which may set a limit."""
    with suppress(OSError):
        for line in _CGROUP_MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = Path(path.lstrip("/"))
                yield from (_CGROUP_ROOT / controllers / g for g in (group, *group.parents))
