"""SciPy's and scikit-learn's own tests, from their wheels, on our names and our kernels."""

import re
from pathlib import Path

import pytest
import scipy
import sklearn

from tests.processes import python


@pytest.mark.parametrize(
    ("package", "patterns", "at_least"),
    [
        (scipy, ["test_hierarchy.py"], 90 if scipy.__version__.startswith("1.15.") else 120),
        (sklearn, ["test_hierarchical.py", "test_feature_agglomeration.py"], 70),
    ],
    ids=["scipy", "sklearn"],
)
def test_their_suite_passes(package, patterns, at_least, tmp_path):
    root = Path(package.__file__).parent
    files = [next((root / "cluster").rglob(pattern)) for pattern in patterns]
    (tmp_path / "pytest.ini").touch()
    result = python(
        *(
            "-m",
            "pytest",
            "-q",
            "--tb=short",
            "-p",
            "tests.drop_in.upstream",
            "-p",
            "no:cacheprovider",
        ),
        *("-c", tmp_path / "pytest.ini", "--rootdir", root, "--confcutdir", root, *files),
        cwd=tmp_path,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert int(re.search(r"(\d+) passed", result.stdout)[1]) >= at_least
