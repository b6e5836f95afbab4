import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gpu_hclust.command.delimited import Format
from gpu_hclust.command.table import Choice, read_table

CLEAN = "name,x,y\nann,1.5,-2\nbob,1200.25,4e-3\ncyd,0.5,6\n"
VALUES = [[1.5, -2], [1200.25, 0.004], [0.5, 6]]
IDS = ["ann", "bob", "cyd"]


@pytest.fixture
def read(tmp_path):
    def read(text, choice=None, square=False, **form):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return read_table(path, Format(**form), choice or Choice(), square)

    return read


SAVED = {
    "clean": CLEAN,
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "spaces": CLEAN.replace(",", "  "),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\nbob", "\n\n , ,\nbob") + ",,\n \n",
    "title": "Survey of 2024\n\n" + CLEAN,
    "padded titles": "Survey,,\nExported,today,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "no header": CLEAN.split("\n", 1)[1],
    "R's header": CLEAN.removeprefix("name,"),
    "blank corner": CLEAN.removeprefix("name"),
    "padding": CLEAN.replace(",", " , ")
    .replace("ann ", "ann")
    .replace("b ", "b")
    .replace("d ", "d"),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "thousands": CLEAN.replace("1200.25", '"1,200.25"'),
    "European thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "signs": CLEAN.replace("-2", "\u22122").replace(",6", ",+6"),
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them(read, name):
    table = read(SAVED[name])
    assert (table.values.tolist(), table.ids) == (VALUES, IDS)


def test_whatever_is_skipped_or_left_out_is_said(read):
    table = read("Survey\nid,x,city,blank,store_id,ok\n7,1,Oslo,,3,TRUE\n9,2,Oslo,,3,false\n")
    assert table.values.tolist() == [[1, 1], [2, 0]]
    assert table.notes == [
        "Skipped above the header: line 1, 'Survey'.",
        "Using 2 rows of 2 columns: 'x', 'ok'.",
        "Left out, as not numbers: 'city'.",
        "Left out, as empty: 'blank'.",
        "Left out, as ids: 'store_id'.",
        "Rows are named by 'id'.",
    ]


@pytest.mark.parametrize(
    ("heading", "ids"),
    [
        ("code", ["007", "12", "13", "14", "15"]),
        ("id", ["=1+1", "007", "1e3", "NA", "5"]),
        ("", ["4", "2", "8", "9", "7"]),
        ("case", ["1", "2", "3", "4", "5"]),
    ],
)
def test_ids_stay_text_and_out_of_the_numbers(read, heading, ids):
    table = read(f"{heading},x\n" + "".join(f"{name},0.{i}\n" for i, name in enumerate(ids)))
    assert (table.ids, table.names) == (ids, ["x"])


def test_a_distinct_name_is_preferred_to_a_date_or_a_category(read):
    assert read("city,day,x,who\nOslo,2024-01-01,1,ann\nOslo,2024-01-02,2,bob\n").id_name == "who"


def test_a_column_that_may_be_an_id_draws_a_warning(read):
    table = read("code,x\n" + "".join(f"{100 + 3 * i},0.{i}\n" for i in range(6)))
    assert table.names == ["code", "x"]
    assert "--id-column" in table.notes[-1]


def test_lines_longer_than_the_csv_modules_limit_on_a_cell(read):
    assert read((",".join(["0." + "3" * 98] * 1500) + "\n") * 2).values.shape == (2, 1500)


def test_columns_can_be_chosen(read):
    text = "id,a,b,c\n1,2,3,4\n5,6,7,oops\n"
    assert read(text, Choice(exclude=["c"])).values.tolist() == [[2, 3], [6, 7]]
    table = read(text, Choice("4", ["b", "id"]))
    assert (table.values.tolist(), table.ids) == ([[3, 1], [7, 5]], ["4", "oops"])
    with pytest.raises(ValueError, match="no column 'd'"):
        read(text, Choice("d"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.5", ""), "Line 4, column 'x': '' is a missing"),
        (CLEAN.replace("0.5", "#N/A"), "Line 4, column 'x': '#N/A' is a missing"),
        (CLEAN.replace("0.5", "o.5"), "Line 4, column 'x': 'o.5' is not a plain number"),
        (CLEAN.replace("0.5", "0,5"), "Line 4, .* the 3 cells of the other rows, but 4"),
        (CLEAN.replace("ann,1.5,-2", "ann,1.5"), "Line 2, .* but 2"),
        (CLEAN + "Source: us\n", "Line 5, 'Source: us', .* but 1"),
        (CLEAN + CLEAN, "Line 5, column 'x': 'x' is not"),
        (CLEAN.replace("bob", '"bob'), "quotes from line 3"),
        ("x,y\n1,$5\n2,$6\n", "Line 2, column 'y': '.5' is not a plain number"),
        ("x,y\n1,5%\n2,6 %\n", "Line 2, column 'y': '5%' is not a plain number"),
        ("x;y\n1;2,5\n2;3,5\n3;1.5\n", "Line 4, column 'y': '1.5' is not"),
        ("x;y\n1,234;2\n3;4\n", "Line 2: the mark in '1,234'"),
        ("x\n1,5\n2,5\n", "Line 1, 'x', .* but 1"),
        ("land,2001,2002\nA,1,2\nB,3,4\n", "could be a header"),
        ("0,1\n0.5,0.1\n0.2,0.3\n", "could be a header"),
        ("1.5,oops,2\n1,2,3\n4,5,6\n", "could be a header"),
        ("1.5,NA,2\n1,2,3\n4,5,6\n", "Line 1, column 'column 2': 'NA' is a missing"),
        ("n,x\na,1\nb,2\nc,3\nd,4\nTotal,10\n", "line 6, holds the totals"),
        ("a,b\nc,d\n", "No column of numbers"),
        ("x,y\n", "no rows"),
        ("", "no rows"),
        (CLEAN.replace("ann", "zoë").encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
    ],
)
def test_what_cannot_be_read_is_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_options_settle_what_is_ambiguous(read):
    assert read("x;y\n1,234;2\n", decimal=",").values.tolist() == [[1.234, 2]]
    assert read("x;y\n1,234;2\n", decimal=".").values.tolist() == [[1234, 2]]
    assert read("x\n1,5\n2,5\n", delimiter=";").values.tolist() == [[1.5], [2.5]]
    assert read("2001,2002\n1,2\n", header=True).names == ["2001", "2002"]
    assert len(read("2001,2002\n1,2\n", header=False).values) == 2
    assert read(("1,2,3\n" + CLEAN).encode("utf-16"), encoding="utf-16", skip_rows=1).ids == IDS


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("names", [[*"abc"], [0, 1, 2]])
def test_a_distance_matrix_with_or_without_names(read, header, index, names):
    D = [[0, 1, 2], [1, 0, 3], [2, 3, 0]]
    text = pd.DataFrame(D, names, names).to_csv(header=header, index=index)
    assert read(text, square=True).values.tolist() == D


@given(
    arrays(float, (4, 3), elements=st.floats(allow_nan=False, allow_infinity=False)), st.booleans()
)
def test_every_float_is_read_back_exactly(tmp_path_factory, X, european):
    path, (delimiter, decimal) = (
        tmp_path_factory.getbasetemp() / "X.csv",
        ";," if european else ",.",
    )
    pd.DataFrame(X, columns=[*"xyz"]).to_csv(path, sep=delimiter, decimal=decimal)
    np.testing.assert_array_equal(read_table(path, Format(decimal=decimal), Choice()).values, X)


def test_parquet_and_npy(tmp_path):
    frame = pd.DataFrame(VALUES, IDS, ["x", "y"]).assign(e=[[1, 2]] * 3, day=pd.Timestamp(0))
    frame.to_parquet(path := tmp_path / "t.parquet")
    table = read_table(path, Format(), Choice())
    assert (table.names, table.ids) == (["x", "y", "e[0]", "e[1]"], IDS)
    assert table.values[:, :2].tolist() == VALUES
    frame.assign(y=[1, None, 2]).to_parquet(path)
    with pytest.raises(ValueError, match="Row 2, column 'y'"):
        read_table(path, Format(), Choice())
    np.save(path := tmp_path / "t.npy", VALUES)
    assert read_table(path, Format(), Choice()).values.tolist() == VALUES
    assert read_table(path, Format(), Choice(exclude=["1"])).values.tolist() == [[-2], [0.004], [6]]
    np.save(path, np.array([{}, {}]))
    with pytest.raises(ValueError, match="not a NumPy array of numbers"):
        read_table(path, Format(), Choice())
