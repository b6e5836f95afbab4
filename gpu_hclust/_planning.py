"""Choose the backend and the engine that finish a job first, among those that fit."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from . import backends
from ._config import BACKEND_NAMES, backend_setting, check_backend, setting
from ._errors import BackendUnavailableError, InsufficientMemoryError
from ._job import Job, Plan
from ._resources import free_host_bytes
from .backends import cpu
from .kernels.formulas.kinds import Fold

_ALL = BACKEND_NAMES[1:]
# Asking the system for its free memory would take longer than a job this small.
_ALWAYS_FITS = 16 << 20
_WITHOUT_MATRIX = (
    "These need no matrix: single; ward, centroid and median on rows; and, with "
    "match_scipy=False, average with cosine, correlation or sqeuclidean."
)


def available_backends() -> list[str]:
    """Return the names of the backends that can run here.

    Examples
    --------
    >>> "cpu" in available_backends()
    True
    """
    return [name for name in _ALL if backends.get(name).why_unavailable() is None]


def choose(job: Job, backend: str | None, linear_memory: bool = False) -> Plan:
    """The fastest plan that fits. Raises `InsufficientMemoryError` if none does."""
    limit, name = setting("memory_limit"), _available(backend)
    sure = cpu.sure_plan(job) if cpu.small.is_sure(name) else None
    if sure and sure.host_bytes <= _ALWAYS_FITS and (sure.linear_memory or not linear_memory):
        return sure
    refused: list[tuple[Plan, str]] = []
    for plan in ranked(job, name):
        if linear_memory and not plan.linear_memory:
            continue
        shortage = _shortage(job, plan, limit)
        if shortage is None:
            if name == "auto" and not linear_memory and _gives_the_default_tree(job, plan):
                return choose(replace(job, match_scipy=True), backend)
            return _with_reason(plan, refused)
        refused.append((plan, shortage))
    if not refused:
        raise ValueError(_unsupported(job, name, linear_memory))
    _, shortage = min(refused, key=lambda entry: max(entry[0].host_bytes, entry[0].device_bytes))
    task = f"{job.method.name} linkage" if job.method else "pdist"
    advice = _advice(job, name, limit)
    raise InsufficientMemoryError(f"{task} of {job.n:,} rows {shortage}. {advice}")


def require_host_memory(needed: int, task: str, advice: str) -> None:
    """Raise `InsufficientMemoryError` unless a task that has no plan can take `needed` bytes."""
    limit = setting("memory_limit")
    if shortage := _lack("host", needed, limit, free_host_bytes, _ALWAYS_FITS):
        raise InsufficientMemoryError(f"{task} {shortage}. {advice}")


def ranked(job: Job, backend: str | None) -> Iterator[Plan]:
    """The plans on the named backend, or on any, fastest first, whether they fit or not."""
    name = _available(backend)
    return _candidates(job, _ALL if name == "auto" else (name,))


def first_that_fits(job: Job, plans: Iterable[Plan], task: str, advice: str) -> Plan:
    """For work other than a linkage. Raises `InsufficientMemoryError` if no plan fits."""
    shortage = None
    for plan in plans:
        if (shortage := _shortage(job, plan, setting("memory_limit"))) is None:
            return plan
    if shortage is None:
        raise ValueError(f"{task} cannot run on this backend. Use backend='cpu'.")
    raise InsufficientMemoryError(f"{task} of {job.n:,} rows {shortage}. {advice}")


def _gives_the_default_tree(job: Job, plan: Plan) -> bool:
    """Relaxed plans are ranked as if the GPU were cold, so that ties always fall alike.

    If a default engine wins, though, a warm GPU's default engine gives the same tree sooner.
    """
    if job.match_scipy or not job.method or job.float32:
        return False
    if job.distance and not isinstance(job.distance.formula, Fold):
        return False
    defaults = backends.get(plan.backend).plans(replace(job, match_scipy=True))
    return any(default.algorithm == plan.algorithm for default in defaults)


def _available(backend: str | None) -> str:
    name = backend_setting() if backend is None else check_backend(backend)
    if name != "auto" and (cause := backends.get(name).why_unavailable()):
        raise BackendUnavailableError(f"backend={name!r} is not available: {cause}")
    return name


def _candidates(job: Job, names: tuple[str, ...]) -> Iterator[Plan]:
    """Fastest first. A device is only opened once one of its plans is the best that is left."""
    plans = [plan for name in names for plan in backends.get(name).plans(job)]
    for plan in sorted(plans, key=lambda plan: plan.seconds):
        if backends.get(plan.backend).why_unavailable() is None:
            yield plan


def _shortage(job: Job, plan: Plan, limit: int | None) -> str | None:
    """Why the plan does not fit, or None if it does."""
    if limit is None and plan.host_bytes <= _ALWAYS_FITS and not plan.device_bytes:
        return None

    def free_device_bytes() -> tuple[int, str]:
        return backends.get(plan.backend).free_device_bytes(job), "free device memory"

    on_host = _lack("host", plan.host_bytes, limit, free_host_bytes, _ALWAYS_FITS)
    return on_host or _lack("device", plan.device_bytes, limit, free_device_bytes, 0)


def _lack(
    place: str, needed: int, limit: int | None, room: Callable[[], tuple[int, str]], sure: int
) -> str | None:
    """`room` is asked only about more than `sure` bytes."""
    bounds = [] if limit is None else [(limit, "memory_limit")]
    if needed > sure:
        bounds.append(room())
    if not bounds or needed <= min(bounds)[0]:
        return None
    free, source = min(bounds)
    return f"needs {_size(needed)} of {place} memory, but {source} leaves {_size(free)}"


def _with_reason(plan: Plan, refused: list[tuple[Plan, str]]) -> Plan:
    if not refused:
        return plan
    faster, shortage = refused[0]
    passed_over = f"{faster.algorithm} on {faster.backend} would be faster; it {shortage}"
    return replace(plan, reason=f"{plan.reason} ({passed_over})")


def _unsupported(job: Job, backend: str, linear_memory: bool) -> str:
    assert job.method
    if not linear_memory:
        return f"backend={backend!r} cannot run this job. Use backend='cpu'."
    assert job.distance
    if job.sparse and job.method.order != "spanning":
        return "On sparse rows only single linkage needs no matrix. Call linkage."
    other = next((plan for plan in _candidates(job, _ALL) if plan.linear_memory), None)
    task = f"{job.method.name} linkage with the {job.distance.name} metric needs a matrix"
    if other:
        return f"{task} on backend={backend!r}. Use backend={other.backend!r}, or call linkage."
    return f"{task}, so linkage_vector cannot run it. Call linkage. {_WITHOUT_MATRIX}"


def _advice(job: Job, backend: str, limit: int | None) -> str:
    """Name the smallest change to the call that would make it fit."""
    relaxed = replace(job, match_scipy=False)
    changes: list[tuple[Job, list[str]]] = [(job, [])] + [
        (relaxed, ["match_scipy=False"]),
        (replace(relaxed, float32=True), ["match_scipy=False", "dtype='float32'"]),
    ] * bool(job.method)
    for changed, arguments in changes:
        fitting = [p.backend for p in _candidates(changed, _ALL) if not _shortage(job, p, limit)]
        if fitting:
            move = [] if backend in ("auto", *fitting) else [f"backend={fitting[0]!r}"]
            return f"It fits with {', '.join(arguments + move)}."
    remedy = "raise memory_limit" if limit else "free some memory"
    return f"Use fewer rows, or {remedy}." + (f" {_WITHOUT_MATRIX}" if job.method else "")


def _size(count: int) -> str:
    unit, scale = ("GiB", 2**30) if count >= 2**30 else ("MiB", 2**20)
    return f"{count:,} bytes ({count / scale:,.1f} {unit})"
