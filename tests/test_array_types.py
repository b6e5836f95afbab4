"""Whatever holds the numbers, the tree is the same and the holder is left alone."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

import gpu_hclust as gh
from tests.datasets import grid

X = grid(40, 4)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


HOLDERS = {
    "list": lambda a: a.tolist(),
    "fortran": np.asfortranarray,
    "strided": lambda a: a.repeat(2, axis=-1)[..., ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "read-only": read_only,
    "pandas": lambda a: (pd.DataFrame if a.ndim == 2 else pd.Series)(a),
    "pandas nullable": lambda a: (pd.DataFrame if a.ndim == 2 else pd.Series)(a, dtype="Int64"),
    "polars": lambda a: (pl.DataFrame if a.ndim == 2 else pl.Series)(a),
    **{t: lambda a, t=t: a.astype(t) for t in ("u1", "i8", "f2", "f4", ">f8", "longdouble", "O")},
}


@pytest.mark.parametrize("data", [X, pdist(X, "cityblock")], ids=["rows", "condensed"])
@pytest.mark.parametrize("holder", HOLDERS)
def test_every_holder(holder, data):
    y = HOLDERS[holder](data)
    assert np.array_equal(gh.linkage(y, "ward", backend="cpu"), hierarchy.linkage(data, "ward"))
    assert np.array_equal(np.asarray(y, float), data)


@pytest.mark.parametrize("data", [X, pdist(X)], ids=["rows", "condensed"])
def test_a_memory_mapped_file(data, tmp_path):
    np.save(tmp_path / "y.npy", data)
    y = np.load(tmp_path / "y.npy", mmap_mode="r")
    assert np.array_equal(gh.linkage(y, "ward", backend="cpu"), hierarchy.linkage(data, "ward"))


@pytest.mark.parametrize("library", [pd, pl])
def test_columns_of_mixed_types(library):
    frame = library.DataFrame({"a": [True, False, True], "b": [1, 5, 9], "c": [0.5, 2.0, 1.0]})
    assert np.array_equal(gh.pdist(frame), pdist([[1, 1, 0.5], [0, 5, 2], [1, 9, 1]]))


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("value", ["Oslo", datetime.datetime(2020, 1, 1)])
def test_a_column_that_is_not_numeric_is_named(library, value):
    with pytest.raises(ValueError, match="Column 'when' does not hold real numbers"):
        gh.linkage(library.DataFrame({"x": [1.0, 2.0, 4.0], "when": [value] * 3}))


@pytest.mark.parametrize("make", [pl.DataFrame, lambda d: pd.DataFrame(d, dtype="Int64")])
def test_a_missing_cell_names_its_row(make):
    with pytest.raises(ValueError, match="NaN in row 1"):
        gh.linkage(make({"x": [1, None, 4], "y": [1, 2, 3]}))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_torch(dtype):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(X, dtype=getattr(torch, dtype), requires_grad=True)
    assert np.array_equal(gh.linkage(tensor, backend="cpu"), hierarchy.linkage(X))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_jax(dtype):
    jnp = pytest.importorskip("jax.numpy")
    assert np.array_equal(gh.linkage(jnp.asarray(X, dtype), backend="cpu"), hierarchy.linkage(X))
