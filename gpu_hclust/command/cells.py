"""A file's columns before any is chosen, and how text is read as numbers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .buffers import flags, floats, taken

#: What a cell holds. `DECORATED` is a number that cannot be read safely, such as "$5" or "5%".
NUMBER, MISSING, DECORATED, TEXT = range(4)

_BLANKS = " \u00a0\u202f\u2009"
_SPACERS = f"{_BLANKS}'\u2019"
_SIGN, _EXPONENT = "[-+\u2212]?", "(?:[eE][-+\u2212]?[0-9]+)?"
_PLAIN = r"^-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?$"
_MISSING = r"^(?:|[-?.\x{2013}\x{2014}]|--|#?n/?a|nan|null|none|[-+]?inf(?:inity)?|#[a-z/0]+[!?])$"
_CURRENCY = rf"[{_BLANKS}]?(?:\p{{Sc}}|%|USD|EUR|GBP|CHF)[{_BLANKS}]?"
_DIGITS = rf"[0-9]*[.,]?[0-9]+(?:[.,{_SPACERS}][0-9]{{2,3}})*(?:[.,][0-9]+)?"
_DECORATED = (
    rf"^(?:\(?{_SIGN}(?:{_CURRENCY}{_SIGN}{_DIGITS}|{_DIGITS}(?:{_CURRENCY}|[{_BLANKS}]\D{{1,4}}))\)?"
    rf"|\({_DIGITS}\)|{_DIGITS}-|[<>'=~]\"?{_SIGN}{_DIGITS}\"?)$"
)


class Column(NamedTuple):
    name: str
    #: As the file has them.
    cells: pa.Array
    kinds: np.ndarray
    #: NaN where the kind is not `NUMBER`.
    values: np.ndarray

    def text(self, row: int) -> str:
        cell = self.cells[row].as_py()
        return "" if cell is None else str(cell)

    @property
    def numeric(self) -> bool:
        """Whether it was meant to hold numbers, even if some cells cannot be read."""
        counts = np.bincount(self.kinds, minlength=4)
        return counts[NUMBER] + counts[DECORATED] >= max(1, counts[TEXT])


@dataclass
class Sheet:
    columns: list[Column]
    #: Each row's line in a text file; None for other formats.
    lines: np.ndarray | None
    #: What the user should know about how the file was read.
    notes: list[str]

    def place(self, row: int) -> str:
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"


def number_pattern(decimal: str) -> str:
    """A number with this decimal mark, with or without separators between thousands."""
    groups = {".": ",", ",": "."}[decimal] + _SPACERS
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{groups}][0-9]{{3}})+)"
    point = f"[{decimal}][0-9]{'*' if decimal == '.' else '+'}"
    return f"^{_SIGN}(?:{whole}(?:{point})?|[{decimal}][0-9]+){_EXPONENT}$"


def matching(cells: pa.Array, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(cells, pattern, ignore_case=True))


def parse(cells: pa.Array, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """The kinds and the values of trimmed text cells."""
    kinds, values = np.full(len(cells), TEXT, np.int8), np.full(len(cells), np.nan)

    def take(pattern: str, kind: int) -> tuple[np.ndarray, pa.Array]:
        left = np.flatnonzero(kinds == TEXT)
        found = left[matching(cells if len(left) == len(cells) else taken(cells, left), pattern)]
        kinds[found] = kind
        return found, cells if len(found) == len(cells) else taken(cells, found)

    if decimal == ".":
        found, text = take(_PLAIN, NUMBER)
        values[found] = floats(text)
    found, text = take(number_pattern(decimal), NUMBER)
    text = pc.replace_substring_regex(text, f"[^-0-9eE\u2212{decimal}]", "")
    text = pc.replace_substring(pc.replace_substring(text, "\u2212", "-"), decimal, ".")
    values[found] = floats(text)
    for value, word in enumerate(("^false$", "^true$")):
        values[take(word, NUMBER)[0]] = value
    take(_MISSING, MISSING)
    take(f"{_DECORATED}|{number_pattern('.')}|{number_pattern(',')}", DECORATED)
    kinds[np.isinf(values)] = MISSING
    return kinds, values
