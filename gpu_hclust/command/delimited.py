"""Read CSV and TSV files as people save them. What is ambiguous is an error, not a guess."""

from __future__ import annotations

import csv
import itertools
import re
import statistics
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .buffers import flags, strings, taken
from .cells import MISSING, NUMBER, TEXT, Column, Sheet, matching, number_pattern, parse

#: A row's first line in the file, and its cells.
Row = tuple[int, list[str]]

_DELIMITERS = "\t;|,"
_NUMBER = re.compile(f"{number_pattern('.')}|{number_pattern(',')}|^(?i:true|false)$")
_SAMPLE_ROWS, _SAMPLE_LETTERS = 200, 5000
_CELLS_PER_BATCH = 1 << 16
_YEARS = (1800, 2200)
_ENCODING_HINT = "Pass its encoding, as in --encoding cp1252 or utf-16, or save it as UTF-8 CSV."


class Format(NamedTuple):
    """How a text file is written. None means that it is worked out from the file."""

    encoding: str = "utf-8-sig"
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int = 0


def read(path: Path, form: Format, square: bool) -> Sheet:
    """`square` says that the numbers form a distance matrix, which settles what the header is."""
    notes: list[str] = []
    try:
        with path.open(encoding=form.encoding, newline="") as file:
            rest = itertools.islice(file, form.skip_rows, None)
            sample = list(itertools.islice(rest, _SAMPLE_ROWS))
            delimiter = form.delimiter or _delimiter(sample)
            rows = _rows(itertools.chain(sample, rest), delimiter, form.skip_rows)
            cells, lines = _grid(rows, delimiter, notes)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {form.encoding.removesuffix('-sig')} text. {_ENCODING_HINT}"
        ) from None
    trimmed, shape = pc.utf8_trim_whitespace(cells), (len(lines), -1)
    decimal = form.decimal or _decimal(trimmed, lines, delimiter)
    kinds, values = (array.reshape(shape) for array in parse(trimmed, decimal))
    width = kinds.shape[1]
    names = trimmed[:width].to_pylist()
    header = form.header
    if header is None:
        header = _square_header(values) if square else _header(names, kinds, values, lines[0])
    if not header:
        names = [f"column {j + 1}" for j in range(width)]
        notes.append(f"No header: line {lines[0]} is the first row.")
    if decimal == ",":
        notes.append("Commas are read as decimal marks.")
    top = int(header)
    offsets = np.arange(top, len(lines)) * width
    columns = [
        Column(name, taken(cells, offsets + j), kinds[top:, j], values[top:, j])
        for j, name in enumerate(names)
    ]
    return Sheet(columns, lines[top:], notes)


def _reader(lines: Iterable[str], delimiter: str, strict: bool) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _delimiter(sample: list[str]) -> str:
    """Of those that split most lines, the one that leaves the most text in whole numbers."""
    if any("\0" in line for line in sample):
        raise ValueError(f"The file holds NUL bytes, so it is not plain text. {_ENCODING_HINT}")
    starts = [line[:_SAMPLE_LETTERS] for line in sample if line.strip()]
    scores: dict[str, int] = {}
    for delimiter in _DELIMITERS + " ":
        rows = [next(_reader([start], delimiter, False)) for start in starts]
        if rows and statistics.median_high(map(len, rows)) > 1 and (delimiter != " " or not scores):
            scores[delimiter] = sum(len(c) for row in rows for c in row if _is_number(c))
    return max(scores, key=scores.__getitem__, default=",")


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.match(cell.strip()))


def _rows(lines: Iterable[str], delimiter: str, skipped: int) -> Iterator[Row]:
    """The rows that are not blank."""
    reader, start = _reader(lines, delimiter, strict=True), skipped + 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield start, cells
            start = skipped + reader.line_num + 1  # type: ignore[attr-defined]
    except csv.Error as error:
        raise ValueError(f"The quotes from line {start} on do not pair up: {error}.") from None


def _length(cells: list[str]) -> int:
    """Without the empty cells that spreadsheets pad rows with."""
    return max(j for j, cell in enumerate(cells) if cell.strip()) + 1


def _grid(rows: Iterator[Row], delimiter: str, notes: list[str]) -> tuple[pa.Array, np.ndarray]:
    """The cells from the header on, row after row, and each row's line."""
    top = list(itertools.islice(rows, _SAMPLE_ROWS))
    if not top:
        raise ValueError("The file has no rows.")
    width = statistics.median_high(_length(cells) for _, cells in top)
    top = _without_titles(top, width, notes)
    first = top[0][1]
    # R writes no name above its row names. With two cells, this would be a decimal comma instead.
    if len(first) == width - 1 >= 1 + (delimiter == ",") and not any(map(_is_number, first)):
        if all(
            _is_number(cells[0]) and cells[0] != str(i) for i, (_, cells) in enumerate(top) if i
        ):
            raise ValueError(f"The header has {width - 1} cells, but line {top[1][0]} has {width}.")
        first.insert(0, "")
    width = max(width, _length(first))
    batches, batch, lines = [], [], []
    for line, cells in itertools.chain(top, rows):
        if len(cells) != width:
            cells = _fitted(line, cells, width, delimiter)
        batch += cells
        lines.append(line)
        if len(batch) >= _CELLS_PER_BATCH:
            batches.append(strings(batch))
            batch = []
    return pa.concat_arrays([*batches, strings(batch)]), np.array(lines)


def _without_titles(top: list[Row], width: int, notes: list[str]) -> list[Row]:
    """Titles are short rows that start with text and stand above a row with no numbers."""

    def is_title(cells: list[str]) -> bool:
        filled = [cell for cell in cells if cell.strip()]
        return len(filled) < width and not _is_number(filled[0])

    count = 0
    for index, (_, cells) in enumerate(top):
        filled = [cell for cell in cells if cell.strip()]
        if len(filled) >= max(width - 1, 2) and not any(map(_is_number, filled)):
            count = index
        if not is_title(cells):
            break
    if count:
        titles = "; ".join(f"line {line}, {cells[0][:40]!r}" for line, cells in top[:count][:3])
        notes.append(f"Skipped above the header: {titles}{'; and more' * (count > 3)}.")
    return top[count:]


def _fitted(line: int, cells: list[str], width: int, delimiter: str) -> list[str]:
    if len(cells) > width and _length(cells) <= width:
        return cells[:width]
    raise ValueError(
        f"Line {line}, {delimiter.join(cells)[:60]!r}, does not have the {width} cells of the "
        f"other rows, but {len(cells)}. Correct it, or see --skip-rows and --delimiter."
    )


def _decimal(cells: pa.Array, lines: np.ndarray, delimiter: str) -> str:
    commas = flags(pc.match_substring(cells, ","))
    if delimiter != ";" and not commas.any():
        return "."
    point, comma = (matching(cells, number_pattern(mark)) for mark in ".,")
    votes = {".": (point & ~comma).sum(), ",": (comma & ~point).sum()}
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    marked = matching(cells, "[.,]") if delimiter == ";" else commas
    for index in np.flatnonzero(point & marked)[:1].tolist():
        raise ValueError(
            f"Line {lines[index * len(lines) // len(cells)]}: the mark in {cells[index].as_py()!r} "
            "could be a decimal mark or separate thousands. Pass --decimal . or --decimal ,"
        )
    return "."


def _square_header(values: np.ndarray) -> bool:
    height, width = values.shape
    return height > width or (height == width and not abs(values[0, 0]) < 1e-6)


def _header(names: list[str], kinds: np.ndarray, values: np.ndarray, line: int) -> bool:
    numeric = np.flatnonzero(2 * (kinds[1:] == NUMBER).sum(axis=0) >= max(1, len(kinds) - 1))
    if len(numeric) > 1 and numeric[0] == 0 and not names[0]:
        numeric = numeric[1:]
    first = kinds[0, numeric]
    if not (first == NUMBER).any():
        return not len(first) or bool((first != MISSING).any())
    if not (first == TEXT).any():
        if not _could_be_names(values[:, numeric]):
            return False
        if not names[0]:
            return True
    elif 2 * (first == TEXT).sum() > len(first) or _could_be_names(
        values[:, numeric[first == NUMBER]]
    ):
        return True
    raise ValueError(
        f"Line {line}, {', '.join(names)[:60]!r}, could be a header or a row of data. Pass "
        "--header or --no-header, or --skip-rows for a title."
    )


def _could_be_names(values: np.ndarray) -> bool:
    """Whether a first row of numbers looks like years, or like the columns' own numbers."""
    first, steps = values[0], np.diff(values[0])
    if len(first) < 2 or (first % 1 != 0).any() or not ((steps > 0).all() or (steps < 0).all()):
        return False
    if _YEARS[0] <= first.min() and first.max() <= _YEARS[1]:
        return True
    fractional = (values[1:] % 1 != 0).any(axis=1).all()
    return bool((steps == 1).all() and (fractional or (first[0] == 0 and len(first) > 2)))
