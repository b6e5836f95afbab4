"""The benchmarks' own machinery. .ci/benchmarks runs the benchmarks themselves."""

import json
import os
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

import gpu_hclust as gh
from benchmarks import inputs, measure, report
from benchmarks.peers import __main__ as command
from benchmarks.peers import runner, tables
from benchmarks.peers.cases import Case
from benchmarks.peers.contenders import OURS, SCIPY, Contender
from tests.emulator import emulated_card

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read /proc"),
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]

ROWS = np.zeros((2000, 1))


def peers(*arguments):
    line = [sys.executable, "-m", "benchmarks.peers", *map(str, arguments)]
    return subprocess.run(line, cwd=report.ROOT, capture_output=True, text=True, check=True).stdout


def sample(seconds, run="first", **more):
    return {"seconds": [seconds], "bytes": 2e6, "run": run, "machine": "a machine.", **more}


def test_generated_inputs_have_the_ties_of_real_ones():
    for name in ("tied", "fingerprints"):
        distances = pdist(inputs.GENERATORS[name](300, 512), "hamming")
        assert len(np.unique(distances)) < 0.01 * len(distances)
    X = inputs.embeddings(600, 64)
    assert np.array_equal(X, inputs.embeddings(600, 64))
    assert 560 < len(np.unique(X, axis=0)) < 600


def test_files_load_with_half_precision_widened(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.eye(3, dtype=np.float16))
    assert inputs.load(tmp_path / "a.npz").dtype == np.float32
    np.savez(tmp_path / "b.npz", rows=np.eye(3))
    with pytest.raises(ValueError, match="no array named X, only rows"):
        inputs.load(tmp_path / "b.npz")
    np.save(tmp_path / "c.npy", np.ones(3))
    with pytest.raises(ValueError, match="rows of numbers"):
        inputs.load(tmp_path / "c.npy")


def test_host_memory_follows_the_call_and_not_an_earlier_peak():
    np.ones(20_000_000)
    for cells in (8_000_000, 2_000_000):
        assert measure.host_bytes(partial(np.ones, cells)) == pytest.approx(8 * cells, abs=5e6)


def test_device_memory_is_what_the_card_saw():
    with emulated_card() as card:
        call = partial(gh.linkage, inputs.blobs(60, 3), "average", backend="cuda")
        assert (
            measure.device_bytes(measure.synchronized(call, "cuda")) == card.peak_bytes > 4 * 60**2
        )


def test_contenders_take_turns_in_processes_of_their_own(tmp_path):
    log = tmp_path / "log"

    def note():
        with log.open("a") as file:
            print(os.getpid(), file=file)
        time.sleep(0.05)

    contenders = [Contender(name, lambda X: note, warm_up=False) for name in "ab"]
    results = runner.run(contenders, ROWS, runner.Effort(repeats=2, enough=60))
    a, b, *later = log.read_text().split()
    assert later == [a, b]
    assert len({a, b, str(os.getpid())}) == 3
    assert [len(result["seconds"]) for result in results.values()] == [2, 2]


def test_trouble_with_one_contender_spares_the_others():
    def sleeping(seconds):
        return lambda X: partial(time.sleep, seconds)

    contenders = [
        Contender("absent", sleeping(0), needs="no_such_module"),
        Contender("huge", sleeping(0), matrix=1e12),
        Contender("slow", sleeping(0.05), growth=3),
        Contender("hung", sleeping(60), warm_up=False),
        Contender("raising", lambda X: lambda: 1 / 0),
        Contender("crashing", lambda X: partial(os._exit, 3)),
        Contender("sound", sleeping(0.05)),
    ]
    results = runner.run(contenders, ROWS, runner.Effort(enough=0.01, limit=0.5))
    assert results["absent"]["skipped"] == "not installed"
    assert results["huge"]["skipped"].startswith("needs")
    assert results["slow"]["skipped"].startswith("estimated")
    assert results["hung"]["skipped"].startswith("over")
    assert "ZeroDivisionError" in results["raising"]["failed"]
    assert results["crashing"]["failed"].endswith("status 3")
    assert len(results["sound"]["seconds"]) == 1


@pytest.mark.parametrize(("factor", "sign"), [(1, "="), (1 + 1e-15, "≈"), (1.001, "≠")])
def test_results_are_compared_with_scipys(factor, sign):
    Z = hierarchy.linkage(inputs.blobs(50, 3))
    trees = {OURS: Z * [1, 1, factor, 1], "another": 2 * Z, SCIPY: Z}
    results = {name: {"answer": runner.answer(tree)} for name, tree in trees.items()}
    assert tables.agreement(OURS, results) == f"{sign} SciPy"


def test_a_miss_stays_in_the_table():
    case = Case("a case", "9 x 2", 9, None, [], {"quick": 2, "slow": 2, "gone": 2}, most_bytes=1e6)
    results = {
        OURS: sample(1),
        "quick": sample(0.5),
        "slow": sample(3, run="second"),
        "gone": sample(0, skipped="not installed"),
    }
    rows = tables.comparison([(case, results)]).splitlines()[2:6]
    assert [[cell.strip() for cell in row.split("|")[-4:-1]] for row in rows] == [
        ["", "≤ 1 MB", "**missed**"],
        ["0.500x", "≥ 2x", "**missed**"],
        ["3.00x †", "≥ 2x", "met"],
        ["", "≥ 2x", "not measured"],
    ]


def test_results_merge_only_on_the_same_input(tmp_path):
    path, case = tmp_path / "results.json", Case("a case", "9 x 2 blobs", 9, None, [])
    command.Store(path).merge("set", case, {OURS: sample(1), SCIPY: sample(5)})
    command.Store(path).merge("set", case, {OURS: sample(2)})
    assert command.Store(path).get("set", case)[1] == {OURS: sample(2), SCIPY: sample(5)}
    command.Store(path).merge("set", case._replace(source="9 x 2 mine.npy"), {OURS: sample(3)})
    measured, results = command.Store(path).get("set", case)
    assert (measured.source, results) == ("9 x 2 mine.npy", {OURS: sample(3)})


def test_the_page_keeps_its_prose(tmp_path):
    page, results = tmp_path / "page.md", tmp_path / "results.json"
    page.write_text("Before.\n<!-- begin scaling -->\nstale\n<!-- end scaling -->\nAfter.\n")
    only = ["-k", " 1000x", "--libraries", "SciPy", "--repeats", 1]
    peers("scaling", "--toy", *only, "--results", results, "--write", page)
    text = page.read_text()
    assert text.startswith("Before.\n<!-- begin scaling -->\n\n![")
    assert text.endswith("<!-- end scaling -->\nAfter.\n")
    assert "120 x 8 blobs" in text
    assert "stale" not in text
    assert (tmp_path / "images" / "scaling.png").stat().st_size > 5000
    with pytest.raises(ValueError, match="begin floor"):
        report.rewrite(page, "floor", "")


def test_a_users_file(tmp_path):
    np.save(data := tmp_path / "mine.npy", inputs.tied(70, 3))
    only = ["--libraries", "^(gpu_hclust|SciPy)$", "--repeats", 1]
    output = peers("--data", data, "--method", "average", *only, "--results", tmp_path / "r.json")
    assert "70 x 3 mine.npy" in output
    assert "= SciPy" in output
    assert len(json.loads((tmp_path / "r.json").read_text())) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nothing"], "no set 'nothing'"),
        (["-k", "nothing"], "No case matches"),
        (["--data", "missing.npy"], "missing.npy"),
        (["--repeats", "0"], "at least 1"),
    ],
)
def test_bad_arguments_are_named(arguments, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        command.main(arguments)
    assert message in capsys.readouterr().err
