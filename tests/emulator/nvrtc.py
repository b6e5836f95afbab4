"""Compile CUDA source for a real GPU, which needs NVRTC but no driver."""

import importlib.util
from typing import NamedTuple

from gpu_hclust.kernels.cuda.source import OPTIONS

_FROM_CUPY = ("-ftz=true", "--device-as-default-execution-space")  # added to whatever it is given


class Compiled(NamedTuple):
    ptx: str
    #: The compiler's warnings, then the assembler's report of registers and spills.
    log: str


def available():
    if not importlib.util.find_spec("cuda") or not importlib.util.find_spec("cuda.bindings"):
        return False
    from cuda.bindings import nvrtc

    try:
        nvrtc.nvrtcVersion()
    except Exception:  # the bindings are there, but the library is not
        return False
    return True


def compile_for(architecture, code, options=OPTIONS):
    from cuda.bindings import nvrtc

    def text(size_of, read):
        buffer = b" " * size_of(program)[1]
        read(program, buffer)
        return buffer.decode().rstrip("\0")

    # NVRTC's cache would hide the assembler's report.
    flags = [*options, *_FROM_CUPY, f"-arch=sm_{architecture}", "--ptxas-options=-v", "--no-cache"]
    _, program = nvrtc.nvrtcCreateProgram(code.encode(), b"kernel.cu", 0, [], [])
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), [f.encode() for f in flags])
        log = text(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise SyntaxError(f"NVRTC rejects the kernel source:\n{log}")
        return Compiled(text(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX), log)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
