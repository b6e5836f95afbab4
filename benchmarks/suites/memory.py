"""Peak memory on the host and on the device."""

from __future__ import annotations

from .. import measure
from ..inputs import Call, Task
from .base import OfLinkage, Suite
from .speed import Distances as _Distances

#: Each holds a matrix or a good part of one, which dwarfs the noise in resident memory.
_QUADRATIC = (
    Task("average", "blobs", 8000, 8),
    Task("centroid", "blobs", 8000, 8, condensed=True),
    Task("average", "uniform", 8000, 64, "cosine"),
)
_QUADRATIC_LARGE = (
    Task("average", "chain", 20_000, 1),
    Task("ward", "embeddings", 20_000, 384),
    Task("complete", "blobs", 50_000, 32),
)


class _Peak(Suite):
    """asv reports the whole process's peak, so keep the compiler and the set-up out of it."""

    def setup_cache(self) -> None:
        self.compile_all()  # asv runs this in a process of its own

    def setup(self, backend: str, task: Task) -> None:
        super().setup(backend, task)
        measure.reset_peak()

    def peakmem_call(self, backend: str, task: Task) -> None:
        self.call()


class Distances(_Peak):
    quick = (Task("", "blobs", 8000, 8),)
    large = (Task("", "embeddings", 20_000, 384, "cosine"),)

    def setup_cache(self) -> None:  # asv runs an inherited one only once, for whoever is first
        self.compile_all()

    def prepare(self, backend: str, task: Task) -> Call:
        return _Distances().prepare(backend, task)


class Linkage(_Peak, OfLinkage):
    quick = (
        *_QUADRATIC,
        Task("single", "blobs", 8000, 8),
        Task("ward", "blobs", 8000, 8),
        Task("average", "embeddings", 6000, 96, "cosine", match_scipy=False),
    )
    large = (*_QUADRATIC_LARGE, Task("ward", "blobs", 1_000_000, 2, match_scipy=False))


class Host(OfLinkage):
    """What the call alone adds to resident memory."""

    backends = ("cpu",)
    quick, large = _QUADRATIC, _QUADRATIC_LARGE
    unit = "bytes/n^2"

    def track_bytes_per_n2(self, backend: str, task: Task) -> float:
        return measure.host_bytes(self.call) / self.task.n**2


class Device(OfLinkage):
    backends = ("cuda",)
    quick, large = Linkage.quick, Linkage.large

    def track_peak(self, backend: str, task: Task) -> int:
        return measure.device_bytes(self.call)

    def track_bytes_per_n2(self, backend: str, task: Task) -> float:
        return measure.device_bytes(self.call) / self.task.n**2

    track_peak.unit = "bytes"
    track_bytes_per_n2.unit = "bytes/n^2"
