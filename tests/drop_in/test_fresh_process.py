"""What is imported when, and `python -m gpu_hclust run`."""

import sys

import pytest

import gpu_hclust as gh
from gpu_hclust.__main__ import main
from tests.processes import python

SMALL_CALLS = """
import sys
import numpy as np
import gpu_hclust as gh
assert not {"scipy.cluster", "joblib"} & set(sys.modules)
h, X = gh.hierarchy, np.random.default_rng(0).random((300, 5))
with gh.accelerate():
    Z = gh.order_leaves(h.ward(X), X)
h.cophenet(Z), h.cut_tree(Z), h.dendrogram(Z, no_plot=True), gh.cut(Z, 3), gh.to_newick(Z)
gh.linkage_many([X, X])
print({"numba", "sklearn", "matplotlib"} & set(sys.modules))
"""

SCRIPT = """
import sys
assert "sklearn" not in sys.modules
from scipy.cluster.hierarchy import linkage
from sklearn.cluster import _agglomerative
import gpu_hclust, neighbour
for function in (linkage, _agglomerative.linkage_tree):
    assert function.before_gpu_hclust
print(__name__, sys.argv[1:], gpu_hclust.get_config()["backend"])
sys.exit(3)
"""


def test_small_calls_start_no_compiler():
    result = python("-c", SMALL_CALLS)
    assert result.stdout == "set()\n", result.stderr


def test_run_gives_a_script_its_arguments_folder_and_exit_status(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "neighbour.py").touch()
    words = ["--", "--backend", "x", "-h"]
    result = python("-m", "gpu_hclust", "run", "--backend", "cpu", tmp_path / "script.py", *words)
    assert (result.stdout, result.returncode) == (f"__main__ {words} cpu\n", 3), result.stderr


def test_run_takes_a_module(tmp_path, monkeypatch, capsys):
    (tmp_path / "greeter.py").write_text("import sys; print(__name__, sys.argv[1:])")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "argv", ["restored afterwards"])
    assert main(["run", "-m", "greeter", "-m"]) == 0
    assert capsys.readouterr().out == "__main__ ['-m']\n"


def test_run_names_a_missing_script(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["run", "absent.py"])
    assert "no script 'absent.py'" in capsys.readouterr().err


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    monkeypatch.delitem(vars(gh), "FeatureAgglomeration", raising=False)
    with pytest.raises(ImportError, match=r"pip install 'gpu-hclust\[sklearn\]'"):
        gh.FeatureAgglomeration()
    assert "FeatureAgglomeration" not in dir(gh)
    assert not hasattr(gh, "nothing")
