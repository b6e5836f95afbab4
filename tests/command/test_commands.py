import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from Bio import Phylo
from PIL import Image
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from scipy.stats import zscore
from sklearn.datasets import load_wine

import gpu_hclust as gh
from gpu_hclust.__main__ import main
from gpu_hclust.command import doctor
from tests.processes import run_python

WINE = load_wine(as_frame=True).data
IDS = ["=1+1", "007", "-5", 'a, "b"', "@x", "Zoë $5"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    WINE.to_csv("wine.csv", index=False)
    WINE[:6].set_axis(IDS).to_csv("odd.csv", index_label="id")


def cluster(line):
    try:
        return main(["cluster", *shlex.split(line)])
    except SystemExit as stop:
        return stop.code


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_from_a_table_to_labels_a_picture_and_a_tree(capsys):
    outputs = "--labels out.csv --plot tree.png --newick tree.nwk --linkage Z.npy"
    assert cluster(f"wine.csv --method ward --standardize -k auto {outputs}") == 0
    Z = np.load("Z.npy")
    np.testing.assert_allclose(Z, hierarchy.linkage(zscore(WINE), "ward"))
    assert pd.read_csv("out.csv").to_dict("list") == {
        "row": [*range(178)],
        "cluster": [*gh.cut(Z, 3)],
    }
    assert Phylo.read("tree.nwk", "newick").count_terminals() == 178
    assert len(np.unique(Image.open("tree.png"))) > 100
    said = capsys.readouterr().out
    assert "178 rows of 13 columns: 'alcohol', 'malic_acid'" in said
    assert "k = 3" in said


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--metric cosine --backend cpu", lambda X: hierarchy.linkage(X, "average", "cosine")),
        ("--transpose --method single", lambda X: hierarchy.linkage(X.T)),
        ("--method diana", gh.divisive),
    ],
)
def test_options_reach_the_tree(options, expected):
    assert cluster(f"wine.csv {options} --linkage Z.csv") == 0
    np.testing.assert_array_equal(np.loadtxt("Z.csv", delimiter=",", skiprows=1), expected(WINE))


def test_given_distances_cut_at_a_height():
    distances = pdist(WINE[:30])
    pd.DataFrame(squareform(distances)).to_csv("D.csv")
    np.save("D.npy", distances)
    expected = gh.cut(hierarchy.linkage(distances, "average"), height=90, min_size=3)
    for name in ("D.csv", "D.npy"):
        assert cluster(f"{name} --precomputed --height 90 --min-size 3 --labels out.npy") == 0
        np.testing.assert_array_equal(np.load("out.npy"), expected)


def test_ids_stay_text(capsys):
    assert cluster("odd.csv -k 1 --labels - --newick t.nwk") == 0
    quoted = ['"\'=1+1"', '"007"', '"-5"', '"a, ""b"""', '"\'@x"', '"Zoë $5"']
    assert capsys.readouterr().out.splitlines() == ['"id","cluster"', *(f"{q},0" for q in quoted)]
    assert {leaf.name for leaf in Phylo.read("t.nwk", "newick").get_terminals()} == set(IDS)
    assert cluster("odd.csv -k 2 --labels out.tsv --exact-ids") == 0
    assert pd.read_csv("out.tsv", sep="\t")["id"].tolist() == IDS
    assert cluster("odd.csv -k 2 --labels out.parquet") == 0
    assert pd.read_parquet("out.parquet")["id"].tolist() == IDS


def test_a_constant_column_is_scaled_to_zero(capsys):
    WINE.assign(same=0.1).to_csv("more.csv", index=False)
    assert cluster("more.csv --standardize --linkage Z.npy") == 0
    np.testing.assert_allclose(np.load("Z.npy"), hierarchy.linkage(zscore(WINE), "ward"))
    assert "Constant, so scaled to 0: 'same'" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("none.csv", "none.csv: No such file"),
        ("wine.csv --labels wine.csv", "would replace the input"),
        ("wine.csv --newick link.csv", "would replace the input"),
        ("wine.csv --labels a --newick ./a", "name the same file"),
        ("wine.csv --labels no/out.csv", "does not exist"),
        ("wine.csv --labels .", "not a regular file"),
        ("wine.csv --plot tree.doc", "must end in"),
        ("wine.csv -k 500 --labels odd.csv", "-k must be positive and at most 178"),
        ("wine.csv -k two", "positive integer or auto"),
        ("wine.csv -k 2 --height 1", "not allowed with"),
        ("wine.csv --metric cosin", "Did you mean 'cosine'"),
        ("wine.csv --metric cosine --method ward", "needs the euclidean metric"),
        ("wine.csv --precomputed", "--precomputed needs a square matrix"),
        ("wine.csv --id-column name", "no column 'name'"),
    ],
)
def test_an_error_is_one_line_and_changes_nothing(capsys, line, message):
    Path("link.csv").symlink_to("wine.csv")
    before = files()
    assert cluster(line) in (1, 2)
    (error,) = capsys.readouterr().err.splitlines()
    assert error.startswith("gpu-hclust: error: ")
    assert message in error
    assert files() == before


@pytest.mark.parametrize(("fault", "status"), [(OSError("disk full"), 1), (KeyboardInterrupt, 130)])
def test_a_failed_write_leaves_every_file_as_it_was(monkeypatch, fault, status):
    def fail(file, *_):
        file.write("half a line")
        raise fault

    monkeypatch.setattr("gpu_hclust.command.outputs.print_labels", fail)
    before = files()
    assert cluster("wine.csv -k 2 --newick t.nwk --labels odd.csv") == status
    assert files() == before


def test_the_doctor_reports_each_backend(capsys, monkeypatch):
    monkeypatch.setattr("gpu_hclust.backends.cuda.why_unavailable", lambda: "no card.")
    assert main(["doctor"]) == 0
    report = capsys.readouterr().out
    assert f"numpy {np.__version__}" in report
    assert "cpu: ok" in report
    assert "cuda: unavailable: no card." in report
    monkeypatch.setattr(doctor, "linkage", lambda *a, **_: np.nextafter(hierarchy.linkage(*a), 9))
    assert main(["doctor"]) == 1
    assert "cpu: FAILED: the single tree" in capsys.readouterr().out


def test_a_text_file_is_read_without_pandas(tmp_path):
    (path := tmp_path / "rows.csv").write_text("name,x\nné,1\nb,2\nc,9\n", "utf-8")
    printed = run_python(f"""
        import sys
        from gpu_hclust.__main__ import main
        main(["cluster", {str(path)!r}, "-k", "2"])
        print("pandas" in sys.modules)
    """)
    assert printed.endswith("2, 1.\nFalse")


def test_a_first_column_of_numerals_with_a_gap(capsys):
    pd.DataFrame({"code": ["01", None, "03"], "x": [1.0, 2, 9]}).to_parquet("codes.parquet")
    assert cluster("codes.parquet -k 2") == 0
    assert "named by 'code'" in capsys.readouterr().out
