"""The arguments of `gpu-hclust cluster`. Parsing them imports nothing heavy."""

from __future__ import annotations

import argparse
from pathlib import Path

from .._config import BACKEND_NAMES
from ..analysis.divisive import METHODS as DIVISIVE_METHODS
from ..kernels.formulas.methods import METHODS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a CSV, TSV, Parquet or .npy file")

    add = parser.add_argument_group("the tree").add_argument
    methods = [*METHODS, *DIVISIVE_METHODS]
    add("--method", choices=methods, help="default: ward for Euclidean rows, else average")
    add("--metric", help="a metric of SciPy's pdist (default: euclidean)")
    add("--standardize", action="store_true", help="scale each column to mean 0 and variance 1")
    add("--transpose", action="store_true", help="cluster the columns; applied before scaling")
    add("--precomputed", action="store_true", help="the file holds distances")
    add("--backend", choices=BACKEND_NAMES)
    add(
        "--fast", action="store_true", help="use less time and memory; ties may not fall as SciPy's"
    )

    group = parser.add_argument_group("the cut")
    add = group.add_mutually_exclusive_group().add_argument
    add("-k", type=_count, help="the number of clusters, or auto (the default)")
    add("--height", type=float, help="keep the merges up to this height")
    group.add_argument("--min-size", type=int, default=1, help="label smaller clusters -1")

    add = parser.add_argument_group("output files").add_argument
    add("--labels", type=Path, help="each row's cluster: .csv, .tsv, .parquet, .npy, or - to print")
    add("--plot", type=Path, help="the dendrogram: .png, .svg or .pdf")
    add("--newick", type=Path, help="the tree in the Newick format")
    add("--linkage", type=Path, help="the linkage matrix Z: .npy, .csv or .tsv")
    add("--exact-ids", action="store_true", help="put no apostrophe before an id such as =1+1")

    add = parser.add_argument_group("columns, by name or by position from 1").add_argument
    add("--id-column", metavar="COLUMN", help="names the rows")
    add("--columns", metavar="COLUMN", nargs="+", default=[], help="use only these")
    add("--exclude", metavar="COLUMN", nargs="+", default=[], help="leave these out")

    add = parser.add_argument_group("text files").add_argument
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row is names")
    add("--delimiter", type=_delimiter, help="one character, or tab")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--skip-rows", type=_lines, default=0, metavar="N", help="lines to skip at the top")
    add("--encoding", type=_encoding, default="utf-8-sig", help="default: UTF-8")


def _count(text: str) -> int | str:
    if text == "auto":
        return text
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a positive integer or auto, not {text!r}")
    return int(text)


def _lines(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a number of lines, not {text!r}")
    return int(text)


def _delimiter(text: str) -> str:
    text = "\t" if text in ("tab", "\\t") else text
    if len(text) != 1 or text in '"\r\n':
        raise argparse.ArgumentTypeError(f"must be one character or tab, not {text!r}")
    return text


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not a known encoding") from None
    return name
