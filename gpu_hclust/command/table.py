"""From a file to the numbers to cluster, with an account of every column."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._arrays import as_array
from . import delimited
from .cells import MISSING, NUMBER, TEXT, Column, Sheet, matching, parse

_ID_NAME = re.compile(
    r"(?i:|#|ids?|index|row|no\.|unnamed: 0|__index_level_\d+__|.*[ _.-]id)|.*[a-z]I[Dd]"
)
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|", re.IGNORECASE)
_NAMES_SHOWN = 20


class Choice(NamedTuple):
    """Columns, each by name or by its position from 1."""

    id_column: str | None = None
    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()


class Table(NamedTuple):
    values: np.ndarray
    #: None if the file has none.
    ids: list[str] | None
    id_name: str
    names: list[str]
    notes: list[str]


def read_table(path: Path, form: delimited.Format, choice: Choice, square: bool = False) -> Table:
    suffix = path.suffix.lower()
    if suffix == ".npy":
        return _from_npy(path, choice, square)
    sheet = _parquet(path) if suffix in (".parquet", ".pq") else delimited.read(path, form, square)
    if not sheet.columns or not len(sheet.columns[0].kinds):
        raise ValueError("The file has a header but no rows.")
    return _chosen(sheet, choice, square)


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(map(repr, names[:_NAMES_SHOWN])) + more


def _from_npy(path: Path, choice: Choice, square: bool) -> Table:
    try:
        values = as_array(np.lib.format.open_memmap(path, mode="r"))
    except ValueError as error:
        raise ValueError(f"{path} is not a NumPy array of numbers: {error}") from None
    if values.ndim not in (1, 2):
        raise ValueError(f"{path} must hold rows of numbers, but its shape is {values.shape}.")
    if values.ndim == 1 and square:
        return Table(values, None, "row", [], [f"Using {len(values):,} condensed distances."])
    values = values[:, None] if values.ndim == 1 else values
    names = [f"column {j + 1}" for j in range(values.shape[1])]
    if not any(choice):
        return Table(values, None, "row", names, [_using(len(values), names)])
    columns = [_typed(name, pa.array(values[:, j].tolist())) for j, name in enumerate(names)]
    return _chosen(Sheet(columns, None, []), choice, square)


def _parquet(path: Path) -> Sheet:
    import pyarrow.parquet

    with path.open("rb") as file:
        table = pyarrow.parquet.read_table(file)
    pairs = zip(table.column_names, table.columns, strict=True)
    return Sheet(
        [c for name, cells in pairs for c in _spread(name, cells.combine_chunks())], None, []
    )


def _spread(name: str, cells: pa.Array) -> Iterator[Column]:
    """A column of equally long lists, such as embeddings, stands for that many columns."""
    if isinstance(cells, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        lengths = pc.unique(pc.list_value_length(cells)).to_pylist()
        if len(lengths) == 1 and lengths[0]:
            yield from (
                _typed(f"{name}[{j}]", pc.list_element(cells, j)) for j in range(lengths[0])
            )
            return
        if _holds_numbers(cells.type.value_type):
            raise ValueError(f"The lists in column {name!r} differ in length, or are missing.")
    yield _typed(name, cells)


def _holds_numbers(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    return any(test(kind) for test in tests)


def _typed(name: str, cells: pa.Array) -> Column:
    if _holds_numbers(cells.type):
        values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return Column(name, cells, np.where(np.isfinite(values), NUMBER, MISSING), values)
    if _is_text(cells):
        return Column(name, cells, *parse(pc.utf8_trim_whitespace(cells.fill_null("")), "."))
    return Column(name, cells, np.full(len(cells), TEXT), np.full(len(cells), np.nan))


def _is_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def _chosen(sheet: Sheet, choice: Choice, square: bool) -> Table:
    columns, rows = sheet.columns, len(sheet.columns[0].kinds)
    asked = [_find(columns, name) for name in choice.columns]
    excluded = {_find(columns, name) for name in choice.exclude}
    free = [j for j in range(len(columns)) if j not in excluded and j not in asked]
    if choice.id_column is not None:
        key: int | None = _find(columns, choice.id_column)
    elif square:
        key = 0 if len(columns) == rows + 1 else None
    else:
        key = _id_column(columns, free)
    left_out: dict[str, list[str]] = {}
    used = []
    for j in dict.fromkeys([*asked, *range(len(columns))]):
        if j == key:
            continue
        unwanted = j in excluded or (asked and j not in asked)
        if reason := "as asked" if unwanted else None if asked or square else _unfit(columns, j):
            left_out.setdefault(reason, []).append(columns[j].name or f"column {j + 1}")
        else:
            used.append(columns[j])
    if not used:
        offered = listed([column.name for column in columns])
        raise ValueError(
            f"No column of numbers is left among {offered}. See --columns and --delimiter."
        )
    values, names = _numbers(sheet, used), [column.name for column in used]
    ids = (
        None
        if key is None
        else ["" if c is None else str(c) for c in columns[key].cells.to_pylist()]
    )
    notes = [*sheet.notes, _using(rows, names)]
    notes += [f"Left out, {reason}: {listed(found)}." for reason, found in left_out.items()]
    id_name = "row" if key is None else columns[key].name or "id"
    if key is not None:
        notes.append(f"Rows are named by {columns[key].name or f'column {key + 1}'!r}.")
    if not square:
        notes += _check_totals(sheet, values, ids)
        notes += [] if asked else _doubts(used)
    return Table(values, ids, id_name, names, notes)


def _using(rows: int, names: list[str]) -> str:
    return (
        f"Using {rows:,} rows of {len(names):,} column{'s' * (len(names) != 1)}: {listed(names)}."
    )


def _find(columns: list[Column], name: str) -> int:
    names = [column.name for column in columns]
    if names.count(name) > 1:
        raise ValueError(f"Several columns are named {name!r}. Give the position, from 1.")
    if name in names:
        return names.index(name)
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return int(name) - 1
    raise ValueError(f"There is no column {name!r}. The columns are {listed(names)}.")


def _id_column(columns: list[Column], free: list[int]) -> int | None:
    """The column that names the rows: an evident id, else text that differs in every row."""
    filled = [j for j in free if (columns[j].kinds != MISSING).any()]
    named = [j for j in filled if _is_id(columns, j)]
    text = [j for j in filled if not columns[j].numeric]
    text.sort(key=lambda j: bool(_DATE.match(columns[j].text(0))))  # names go before dates
    for j in named + text:
        cells = columns[j].cells
        if not pa.types.is_nested(cells.type) and len(cells.unique()) == len(cells):
            return j
    return 0 if 0 in named + text else None


def _is_id(columns: list[Column], j: int) -> bool:
    column = columns[j]
    if len(columns) == 1 or (column.values % 1 > 0).any():
        return False
    if _ID_NAME.fullmatch(column.name) and (column.name or j == 0):
        return True
    if j > 0:
        return False
    if _is_text(column.cells) and matching(column.cells, r"^0[0-9]+$").any():
        return True
    return (
        len(column.values) > 4
        and column.values[0] in (0, 1)
        and (np.diff(column.values) == 1).all()
    )


def _unfit(columns: list[Column], j: int) -> str | None:
    if (columns[j].kinds == MISSING).all():
        return "as empty"
    if not columns[j].numeric:
        return "as not numbers"
    return "as ids" if _is_id(columns, j) else None


def _numbers(sheet: Sheet, used: list[Column]) -> np.ndarray:
    faults = [(int((c.kinds != NUMBER).argmax()), c) for c in used if (c.kinds != NUMBER).any()]
    if not faults:
        return np.column_stack([column.values for column in used])
    row, column = min(faults, key=lambda fault: fault[0])
    count = sum(int((column.kinds != NUMBER).sum()) for _, column in faults)
    fault = (
        "is a missing or infinite value"
        if column.kinds[row] == MISSING
        else "is not a plain number"
    )
    others = f" ({count:,} cells cannot be used in all)" if count > 1 else ""
    raise ValueError(
        f"{sheet.place(row).capitalize()}, column {column.name!r}: {column.text(row)[:60]!r} "
        f"{fault}{others}. Correct it, or give the column to --exclude or --id-column."
    )


def _check_totals(sheet: Sheet, values: np.ndarray, ids: list[str] | None) -> list[str]:
    """A spreadsheet's row of totals would become an outlier and skew --standardize."""
    if len(values) < 5 or not values[-1].any() or (ids and not _TOTAL.fullmatch(ids[-1].strip())):
        return []
    if not np.allclose(values[:-1].sum(axis=0), values[-1], rtol=1e-3, atol=0):
        return []
    where = sheet.place(len(values) - 1)
    if ids:
        raise ValueError(f"The last row, {where}, holds the totals of the others. Remove it.")
    return [f"Warning: the last row, {where}, equals the sum of the others."]


def _doubts(used: list[Column]) -> list[str]:
    values = used[0].values
    if len(used) > 1 and len(values) > 4 and not (values % 1).any() and (np.diff(values) > 0).all():
        return [f"Warning: {used[0].name!r} only counts upwards. If it is an id, pass --id-column."]
    return []
