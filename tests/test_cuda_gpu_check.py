"""The GPU check, at toy sizes on the emulator."""

import sys

import pytest
from scipy.cluster import hierarchy

import gpu_hclust as gh
from benchmarks import gpu_check
from tests.emulator import emulated_card


def test_it_passes_and_ends_with_a_table(capsys):
    assert gpu_check.main(["--emulate"]) == 0
    steps = [name for name, _ in gpu_check.steps(gpu_check.TOY, emulated=True)]
    table = capsys.readouterr().out.splitlines()[-len(steps) :]
    assert [line[:36].strip() for line in table] == steps
    assert {line[36:].split()[0] for line in table if "cuhc" not in line} <= {"ok", "slow"}


def test_a_wrong_tree_fails_it(monkeypatch, capsys):
    def skewed(X, *arguments, backend, linkage=gh.linkage, **options):
        return linkage(
            X * (1 + 1e-15 * (backend == "cuda")), *arguments, backend=backend, **options
        )

    monkeypatch.setattr(gh, "linkage", skewed)
    monkeypatch.setattr(gpu_check, "suite", lambda sizes: ("skipped", ""))
    assert gpu_check.main(["--emulate"]) == 1
    assert "FAILED" in capsys.readouterr().out


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_wrong_tree_from_a_fast_engine_fails_it(monkeypatch, dtype):
    def skewed(X, *arguments, match_scipy=True, linkage=gh.linkage, **options):
        return linkage(
            X * (1 if match_scipy else 1.01), *arguments, match_scipy=match_scipy, **options
        )

    monkeypatch.setattr(gh, "linkage", skewed)
    with emulated_card():
        assert gpu_check.relaxed(40, 4, "average", None, dtype=dtype)[0] == "FAILED"


def test_the_check_of_a_huge_ward_tree():
    X = gpu_check.blobs(50, 32)
    assert gpu_check.adds_up_to_the_variance(hierarchy.linkage(X, "ward"), X)
    assert not gpu_check.adds_up_to_the_variance(hierarchy.linkage(X, "centroid"), X)


def test_the_sanitizers_workload():
    assert gpu_check.main(["--emulate", "--workload"]) == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_a_hung_step_is_ended():
    hang = [sys.executable, "-c", "import time; time.sleep(60)"]
    assert gpu_check.command(hang, 0.2)[0] == "FAILED"
