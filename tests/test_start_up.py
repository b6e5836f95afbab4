"""What a new process loads, and what it compiles."""

import numpy as np

import gpu_hclust as gh
from gpu_hclust import _demo
from tests.processes import run_python


def test_import_and_a_small_call_load_no_compiler():
    loaded = run_python("""
        import sys, numpy as np, gpu_hclust as gh
        names = {"numba", "cupy", "sklearn", "matplotlib"}
        heavy = lambda *more: sorted({*names, *more} & set(sys.modules))
        print(heavy("scipy", "tqdm"))
        gh.linkage(np.random.default_rng(0).normal(size=(150, 4)), "ward")
        print(heavy())
    """)
    assert loaded.split() == ["[]", "[]"]


def test_a_loop_of_small_calls_moves_to_our_kernels():
    backends = run_python("""
        import numpy as np, gpu_hclust as gh
        X = np.random.default_rng(0).normal(size=(1000, 4))
        print(gh.plan(X, "average").backend)
        for _ in range(1000):
            if gh.plan(X, "average").backend != "scipy":
                break
            gh.linkage(X, "average")
        print(gh.plan(X, "average").backend)
    """)
    assert backends.split() == ["scipy", "cpu"]


def test_ties_fall_alike_before_and_after_the_kernels_load():
    printed = run_python("""
        import numpy as np, gpu_hclust as gh
        X = np.random.default_rng(0).integers(9, size=(2500, 2))
        first = gh.linkage(X, "ward", match_scipy=False)
        print(np.array_equal(first, gh.linkage(X, "ward", match_scipy=False, backend="cpu")))
    """)
    assert printed == "True"


def test_a_later_process_compiles_nothing():
    X = np.random.default_rng(0).normal(size=(3000, 3))
    expected = gh.linkage(X, "average", "cosine", backend="cpu")[:, 2].sum()
    printed = run_python("""
        import numpy as np, gpu_hclust as gh
        from numba.core import event
        X = np.random.default_rng(0).normal(size=(3000, 3))
        with event.install_recorder("numba:run_pass") as passes:
            Z = gh.linkage(X, "average", "cosine", backend="cpu")
        print(len(passes.buffer), float(Z[:, 2].sum()))
    """)
    assert printed == f"0 {float(expected)}"


def test_demo(capsys, monkeypatch):
    monkeypatch.setattr(_demo, "_ROWS", 600)
    assert _demo.main("cpu") == 0
    assert "Z equals SciPy's" in capsys.readouterr().out
    monkeypatch.setattr(_demo, "linkage", lambda *args, **options: np.zeros((599, 4)))
    assert _demo.main("cpu") == 1
