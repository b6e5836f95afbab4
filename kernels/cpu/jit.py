"""How every CPU kernel is compiled: lazily, without the GIL, and cached on disk."""

from __future__ import annotations

import functools
import hashlib
import os
import pickle
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import caching, codegen, compiler, serialize, sigutils
from numba.core.ccallback import CFunc
from numba.extending import overload, register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Without numba's runtime there is no reference counting, which threads would contend on. The
# price is that a kernel cannot allocate: its caller passes every array in.
_OPTIONS = {"error_model": "numpy", "_nrt": False}


def kernel(function: F) -> F:
    """Compile a function that Python calls."""
    return _cached(numba.njit(function, nogil=True, no_cfunc_wrapper=True, **_OPTIONS))


def allocating_kernel(function: F) -> F:
    """A `kernel` that may create arrays."""
    return _cached(numba.njit(function, nogil=True, no_cfunc_wrapper=True, error_model="numpy"))


def helper(function: F) -> F:
    """Compile a function that only kernels call. It is cached as a part of them."""
    return _internal(function)


def inline(function: F) -> F:
    """A `helper` that is always inlined: one that is tiny, or that passes vectors."""
    return _internal(function, forceinline=True)


def allocating(function: F) -> F:
    """A `helper` that may create arrays, and so serves only callers that may."""
    return _internal(function, _nrt=True)


def by_class(versions: dict[type, Callable[..., Any]]) -> Any:
    """A function for kernels that stands for the version of its first argument's named tuple."""

    def function(*arguments: Any) -> Any:
        return versions[type(arguments[0])](*arguments)

    @overload(function, strict=False, jit_options=_settings(forceinline=True))
    def choose(*kinds: Any) -> Any:
        return versions[kinds[0].instance_class]

    return function


def callback(function: Callable[..., Any], signature: Any, key: str | None) -> CFunc:
    """Compile a function that kernels call by address, so that they need no copy per callee.

    `key` stands for whatever the function's closure holds; None keeps it off the disk.
    """
    # Cached closures of one function would otherwise load under one symbol name.
    function.__qualname__ = f"{function.__name__}_{key}"
    compiled = CFunc(
        function, sigutils.normalize_signature(signature), {}, {"error_model": "numpy"}
    )
    if key is not None:
        _cached(compiled)
    compiled.compile()
    return compiled


def _internal(function: Any, **options: bool) -> Any:
    if function.__closure__:
        # Symbols are told apart by a count that each process starts anew. Cached code from two
        # processes could then call each other's closure: one metric's steps for another's.
        function.__qualname__ += f"_{uuid.uuid4().hex}"
    # Unlike with njit, a constant argument does not get a compiled version of its own.
    return register_jitable(**_settings(**options))(function)


def _settings(**options: bool) -> dict[str, Any]:
    return {"no_cfunc_wrapper": True, "pipeline_class": _Unlinked, **_OPTIONS, **options}


class _Fragment(codegen.JITCodeLibrary):
    """A helper's code, which only ever runs as a part of its callers.

    numba would optimise it and make machine code of it, and again at every level of calls above.
    Leaving that to the outermost kernel saves a third of the compile time.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Unlinked(compiler.Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.flags.no_compile = True
        self.state.library = _Fragment(self.state.targetctx.codegen(), function.__qualname__)
        result = super().compile_extra(function)
        # Callers find the code by its entry point, which must be a unique built-in function.
        key = object().__sizeof__
        result.target_context.insert_user_function(key, result.fndesc, [result.library])
        return result._replace(entry_point=key)


def _cached(compiled: Any) -> Any:
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled._cache = _Cache(compiled.__wrapped__)
    return compiled


@functools.cache
def _sources_digest() -> str:
    kernels = Path(__file__).parent.parent
    sources = sorted([*kernels.glob("cpu/**/*.py"), *kernels.glob("formulas/*.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


class _Cache(caching.FunctionCache):
    """numba's cache, keyed on all kernel sources: its own key misses an edit to a callee."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Files(Path(self.cache_path, self._impl.filename_base))

    def _index_key(self, signature: Any, codegen: Any) -> str:
        versions = (numba.__version__, _sources_digest(), numba.config.BOUNDSCHECK)
        return repr((signature, codegen.magic_tuple(), versions))


class _Files:
    """One file per key. numba's shared index lets racing processes swap each other's code."""

    def __init__(self, stem: Path) -> None:
        self._stem = stem

    def load(self, key: str) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return pickle.loads(self._path(key).read_bytes())

    def save(self, key: str, data: Any) -> None:
        draft = self._path(uuid.uuid4().hex)
        with suppress(OSError):  # a full disk costs only the next compile
            draft.write_bytes(serialize.dumps(data))
            os.replace(draft, self._path(key))

    def _path(self, key: str) -> Path:
        return Path(f"{self._stem}.{hashlib.sha256(key.encode()).hexdigest()[:24]}.nbc")
