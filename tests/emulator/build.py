"""Compile CUDA source into a shared library for the CPU, cached on disk."""

import ctypes
import functools
import hashlib
import os
import re
import subprocess
import uuid
from pathlib import Path

HERE = Path(__file__).parent
CACHE = HERE.parents[1] / ".emulator_cache"
#: The process must then have been started with libasan preloaded, as .ci/cuda does.
SANITIZE = os.environ.get("GPU_HCLUST_EMULATOR_SANITIZE") == "1"

_FLAGS = ("-std=c++20", "-ffp-contract=off", "-fno-strict-aliasing", "-fno-gnu-unique", "-fPIC")
_SANITIZERS = ("-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
_KERNEL = re.compile(r"__global__\s+void\s+(?:__launch_bounds__\(.*?\)\s*)?(\w+)\(")
_DYNAMIC_SHARED = re.compile(r"extern __shared__ ([\w: ]+) (\w+)\[\];")
_SHARED = re.compile(r"__shared__ ([\w: ]+) (\w+)((?:\[[^\]]+\])*);")


@functools.cache
def load(code):
    """The library of `code`, with `start_NAME` and `types_of_NAME` for each of its kernels."""
    _scheduler()
    code = _DYNAMIC_SHARED.sub(r"auto* \2 = emulator::dynamic_shared<\1>();", code)
    code = _SHARED.sub(r"auto& \2 = emulator::shared<\1\3>([] {});", code)
    exports = "".join(f"EXPORT_KERNEL({name})\n" for name in kernel_names(code))
    flags = ("-O1", *(_SANITIZERS if SANITIZE else ()))
    return ctypes.CDLL(_compile(f'#include "cuda.h"\n{code}\n{exports}', flags))


def kernel_names(code):
    return _KERNEL.findall(code)


@functools.cache
def _scheduler():
    library = _compile((HERE / "scheduler.cpp").read_text(), ("-O2", "-fcf-protection=none"))
    return ctypes.CDLL(library, mode=ctypes.RTLD_GLOBAL)


def _compile(code, flags):
    headers = [path.read_text() for path in sorted(HERE.glob("*.h"))]
    library = CACHE / f"{hashlib.sha256(repr((code, flags, headers)).encode()).hexdigest()}.so"
    if not library.exists():
        CACHE.mkdir(exist_ok=True)
        draft = CACHE / uuid.uuid4().hex
        command = ["g++", *_FLAGS, *flags, "-shared", f"-I{HERE}", "-xc++", "-", "-o", draft]
        environment = {key: value for key, value in os.environ.items() if key != "LD_PRELOAD"}
        result = subprocess.run(
            command, input=code, text=True, capture_output=True, env=environment
        )
        if result.returncode:
            raise SyntaxError(f"g++ rejects the kernel source:\n{result.stderr}")
        draft.replace(library)
    return str(library)
