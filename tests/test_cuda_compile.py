"""Every kernel compiles for real GPUs, unfused and without spills. Needs NVRTC but no GPU.

By default the architectures take turns; GPU_HCLUST_ALL_ARCHITECTURES=1 uses all four each time.
"""

import os
import re
from dataclasses import replace
from pathlib import Path

import pytest

from gpu_hclust.kernels.cuda import row_function, source
from gpu_hclust.kernels.formulas.kinds import Fold, RowFunction
from gpu_hclust.kernels.formulas.methods import METHODS
from gpu_hclust.kernels.formulas.metrics import METRICS, WEIGHTED_EUCLIDEAN
from tests.emulator import emulated_card, has_numba_cuda, nvrtc, require

FOLDER = Path(source.__file__).parent
ARCHITECTURES = (75, 86, 90, 120)
FORMULAS = [f for metric in METRICS.values() for f in (metric.formula, metric.on_bits)]
FOLDS = {f.key: f for f in (*FORMULAS, WEIGHTED_EUCLIDEAN) if isinstance(f, Fold)}
FUNCTIONS = [m for m in METRICS.values() if isinstance(m.formula, RowFunction)]
# A file that includes no generated formula needs no line of its own here.
PLAIN = [
    path.name
    for path in sorted(FOLDER.glob("*.cu"))
    if not re.search(r'"(fold|update).cuh"|include "(points|tile|merge).cuh"', path.read_text())
]
UNITS = [
    *[(file, None) for file in PLAIN],
    ("weights.cu", METHODS["ward"]),
    *[(f"{m.order}.cu", m) for m in METHODS.values() if m.order != "spanning"],
    *[("rounds.cu", m) for m in METHODS.values() if m.order == "chain"],
    *[(file, fold) for file in ("distances.cu", "prim_points.cu") for fold in FOLDS.values()],
]
NARROW_UNITS = [
    *[(file, None) for file in ("ingest.cu", "neighbors.cu", "prim_matrix.cu")],
    *[(file, METHODS["ward"]) for file in ("weights.cu", "chain.cu", "rounds.cu")],
    ("generic.cu", METHODS["centroid"]),
    ("distances.cu", FOLDS["euclidean"]),
]
# Only match_scipy=False runs these, and they fuse on purpose.
ON_MEANS = ("search.cu", "shortlists.cu", "chain_means.cu")


def with_architectures(cases):
    every = os.environ.get("GPU_HCLUST_ALL_ARCHITECTURES") == "1"
    return [
        (*case, architecture)
        for turn, case in enumerate(cases)
        for k, architecture in enumerate(ARCHITECTURES)
        if every or k == turn % len(ARCHITECTURES)
    ]


def label(value):
    return getattr(value, "key", getattr(value, "name", None))


@pytest.fixture(autouse=True)
def _compiler():
    require(nvrtc.available(), "NVRTC (the cuda-compile extra)")


@pytest.mark.parametrize(
    ("file", "formula", "narrow", "architecture"),
    with_architectures([(*u, False) for u in UNITS] + [(*u, True) for u in NARROW_UNITS]),
    ids=label,
)
def test_kernel(file, formula, narrow, architecture):
    ptx, log = nvrtc.compile_for(architecture, source.source(file, formula, narrow))
    assert "warning" not in log
    assert set(re.findall(r"(\d+) bytes (?:stack frame|spill stores|spill loads)", log)) == {"0"}
    assert bool(row_function.INEXACT.search(ptx)) == (file in ON_MEANS)
    if "ld.acquire" in ptx:  # such a load could be stale across a grid barrier
        assert "ld.global.nc" not in ptx


def test_every_file_is_compiled():
    files = {path.name for path in FOLDER.glob("*.cu")}
    assert files == {file for file, _ in UNITS}


def test_the_check_for_fusion_can_fail():
    fold = FOLDS["euclidean"]
    fused_by_request = nvrtc.compile_for(
        90, source.source("distances.cu", replace(fold, fused=True))
    )
    fused_by_default = nvrtc.compile_for(90, source.source("distances.cu", fold), ["--std=c++17"])
    assert row_function.INEXACT.search(fused_by_request.ptx)
    assert row_function.INEXACT.search(fused_by_default.ptx)


@pytest.mark.parametrize(
    ("metric", "listed", "architecture"),
    with_architectures([(m, listed) for m in FUNCTIONS for listed in (False, True)]),
    ids=label,
)
def test_numba_kernel(metric, listed, architecture):
    require(has_numba_cuda(), "numba-cuda")
    with emulated_card():
        binary = row_function.compile_band(metric.formula, divmod(architecture, 10), listed)
    assert binary.cubin.startswith(b"\x7fELF")
    assert f".target sm_{architecture}" in binary.ptx
    assert binary.exact != metric.formula.transcendental
    assert ".local" not in binary.ptx
