"""The GPU check, at toy sizes on the emulator."""

import sys

import pytest

import gpu_hclust as gh
from benchmarks import gpu_check


def test_it_passes_and_ends_with_a_table(capsys):
    assert gpu_check.main(["--emulate"]) == 0
    steps = [name for name, _ in gpu_check.steps(gpu_check.TOY, emulated=True)]
    table = capsys.readouterr().out.splitlines()[-len(steps) :]
    assert [line[:24].strip() for line in table] == steps
    assert {line[24:].split()[0] for line in table} <= {"ok", "slow"}


def test_a_wrong_tree_fails_it(monkeypatch, capsys):
    def skewed(X, method, backend, linkage=gh.linkage, **options):
        return linkage(X * (1 + 1e-15 * (backend == "cuda")), method, backend=backend, **options)

    monkeypatch.setattr(gh, "linkage", skewed)
    monkeypatch.setattr(gpu_check, "suite", lambda sizes: ("skipped", ""))
    assert gpu_check.main(["--emulate"]) == 1
    assert "FAILED" in capsys.readouterr().out


def test_the_sanitizers_workload():
    assert gpu_check.main(["--emulate", "--workload"]) == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_a_hung_step_is_ended():
    hang = [sys.executable, "-c", "import time; time.sleep(60)"]
    assert gpu_check.command(hang, 0.2)[0] == "FAILED"
