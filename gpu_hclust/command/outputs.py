"""Output files, which appear whole and together or not at all."""

from __future__ import annotations

import csv
import os
import re
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np

Writer = Callable[[Path], object]

# Spreadsheets run a cell that starts like this as a formula, even in quotes.
_FORMULA = re.compile(r"\s*[=@]|\s*[-+](?![0-9.]*\Z)|[\t\r]")


def check_targets(source: Path, targets: Mapping[str, Path]) -> None:
    """Refuse now, by option, what would fail or do harm once the work is done."""
    seen: dict[Path, str] = {}
    for option, path in targets.items():
        real = path.resolve()
        if path.exists() and path.samefile(source):
            raise ValueError(f"{option} {path} would replace the input. Choose another name.")
        if path.exists() and not path.is_file():
            raise ValueError(f"{option} {path} is not a regular file.")
        if not real.parent.is_dir():
            raise ValueError(f"{option} {path}: the folder {real.parent} does not exist.")
        if not all(os.access(p, os.W_OK) for p in (real, real.parent) if p.exists()):
            raise ValueError(f"{option} {path}: there is no permission to write there.")
        if seen.setdefault(real, option) != option:
            raise ValueError(f"{seen[real]} and {option} name the same file, {path}.")


def write_all(writers: Mapping[Path, Writer]) -> None:
    """Each writer fills a draft beside its target, with the same suffix."""
    drafts: dict[Path, Path] = {}
    try:
        for path, write in writers.items():
            real = path.resolve()
            drafts[real] = draft = real.with_name(f".{uuid.uuid4().hex}{path.suffix.lower()}")
            draft.touch(real.stat().st_mode if real.exists() else 0o666)
            write(draft)
        for real, draft in drafts.items():
            draft.replace(real)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def inert(text: str) -> str:
    """`text`, behind an apostrophe if a spreadsheet would run it."""
    return "'" + text if _FORMULA.match(text) else text


def write_labels(path: Path, name: str, ids: Sequence[str] | range, labels: np.ndarray) -> None:
    if path.suffix == ".npy":
        np.save(path, labels)
    elif path.suffix in (".parquet", ".pq"):
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.table([ids, labels], _headings(name)), path)
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            print_labels(file, name, ids, labels, "\t" if path.suffix == ".tsv" else ",")


def print_labels(
    file: TextIO, name: str, ids: Sequence[str] | range, labels: np.ndarray, delimiter: str = ","
) -> None:
    writer = csv.writer(
        file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"
    )
    writer.writerow(_headings(inert(name)))
    writer.writerows(zip(ids, labels.tolist(), strict=True))


def write_linkage(path: Path, Z: np.ndarray) -> None:
    if path.suffix == ".npy":
        np.save(path, Z)
    else:
        delimiter = "\t" if path.suffix == ".tsv" else ","
        header = delimiter.join(["left", "right", "height", "size"])
        np.savetxt(path, Z, "%.17g", delimiter, header=header, comments="")


def _headings(name: str) -> list[str]:
    return ["id" if name == "cluster" else name, "cluster"]
