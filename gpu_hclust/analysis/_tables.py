"""Results that print as a table, in a terminal and in a notebook."""

from __future__ import annotations

import html
import textwrap
from abc import ABC, abstractmethod


class Tabular(ABC):
    @abstractmethod
    def _cells(self) -> list[list[str]]:
        """The header, then the rows."""

    @abstractmethod
    def _notes(self) -> list[str]:
        """Sentences to go under the table."""

    def __repr__(self) -> str:
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)).rstrip() for row in cells]
        return "\n".join([*lines, *(textwrap.fill(note, 88) for note in self._notes())])

    def _repr_html_(self) -> str:
        def row(tag: str, cells: list[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

        header, *rows = self._cells()
        body = "".join(row("td", cells) for cells in rows)
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self._notes())
        return f"<table><thead>{row('th', header)}</thead><tbody>{body}</tbody></table>{notes}"
