"""`gpu-hclust cluster`: from a table to labels, a picture and a tree."""

from __future__ import annotations

import functools
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import numpy as np

from .._distance import lookup
from .._linkage import linkage
from ..analysis.divisive import METHODS as DIVISIVE_METHODS
from ..analysis.divisive import divisive
from ..analysis.suggestion import suggest_k
from ..trees.cuts import cut
from ..trees.newick import to_newick
from . import outputs
from .delimited import Format
from .table import Choice, Table, listed, read_table

Say = Callable[[object], None]

_MOST_SILHOUETTE_ROWS = 50_000
_MANY_ROWS = 100_000
_SIZES_SHOWN = 20
_STANDARD_OUTPUT = Path("-")
_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def cluster(args: Namespace) -> None:
    printing = args.labels == _STANDARD_OUTPUT
    say = functools.partial(print, file=sys.stderr if printing else sys.stdout, flush=True)
    metric, method = _metric_and_method(args)
    _check_files(args)
    form = Format(args.encoding, args.delimiter, args.decimal, args.header, args.skip_rows)
    choice = Choice(args.id_column, args.columns, args.exclude)
    table = read_table(args.file, form, choice, args.precomputed)
    say("\n".join(table.notes))
    table = _prepared(table, args, say)
    if method in DIVISIVE_METHODS:
        Z = divisive(table.values, method, metric)
    else:
        if len(table.values) > _MANY_ROWS and not (args.fast or args.precomputed):
            say(
                "Matching SciPy's last bits takes long on this many rows; --fast may be far sooner."
            )
        Z = linkage(table.values, method, metric, backend=args.backend, match_scipy=not args.fast)
    say(f"Built the {method} tree of {len(Z) + 1:,} rows, on {metric} distances.")

    k = args.k
    if k == "auto" or (k is None and args.height is None and _needs_cut(args)):
        k = _suggested(Z, table.values, metric, args, say)
    labels = None
    if k is not None or args.height is not None:
        labels = cut(Z, k, height=args.height, min_size=args.min_size)
        say(_sizes(labels))
    _write(args, table, Z, labels, say)


def _metric_and_method(args: Namespace) -> tuple[str, str]:
    args.precomputed |= args.metric == "precomputed"
    if args.precomputed:
        if args.metric not in (None, "precomputed") or args.standardize or args.transpose:
            raise ValueError(
                "--precomputed does not go with --metric, --standardize or --transpose."
            )
        return "precomputed", args.method or "average"
    metric = lookup(args.metric or "euclidean").name
    method = args.method or ("ward" if metric == "euclidean" else "average")
    if method in ("ward", "centroid", "median") and metric != "euclidean":
        raise ValueError(
            f"--method {method} needs the euclidean metric. For {metric}, try average."
        )
    return metric, method


def _check_files(args: Namespace) -> None:
    args.file.stat()
    paths = {f"--{name}": getattr(args, name) for name in ("labels", "plot", "newick", "linkage")}
    if args.labels == _STANDARD_OUTPUT:
        del paths["--labels"]
    if _STANDARD_OUTPUT in paths.values():
        raise ValueError("Only --labels can be printed with -. Name a file.")
    outputs.check_targets(args.file, {option: path for option, path in paths.items() if path})
    if args.plot and args.plot.suffix.lower() not in _PLOT_SUFFIXES:
        raise ValueError(f"--plot {args.plot} must end in one of {', '.join(_PLOT_SUFFIXES)}.")


def _needs_cut(args: Namespace) -> bool:
    return bool(args.labels or args.plot or not (args.newick or args.linkage))


def _prepared(table: Table, args: Namespace, say: Say) -> Table:
    if args.transpose:
        names = table.ids or [f"row {i}" for i in range(len(table.values))]
        table = Table(table.values.T, table.names, "column", names, table.notes)
    if not args.standardize or len(table.values) < 2:
        return table
    values = np.array(table.values, dtype=np.float64)
    if not (finite := np.isfinite(values).all(axis=1)).all():
        raise ValueError(f"There is NaN or inf in row {finite.argmin()}.")
    constant = values.min(axis=0) == values.max(axis=0)
    if constant.any():
        names = [table.names[j] for j in np.flatnonzero(constant)]
        say(f"Constant, so scaled to 0: {listed(names)}.")
    values[:, constant] = 0
    # A power of two changes no bit of the result, and keeps the squares in range.
    np.ldexp(values, -np.frexp(np.abs(values).max(axis=0))[1], out=values)
    spread = np.where(constant, 1, values.std(axis=0))
    values -= values.mean(axis=0)
    values /= spread
    return table._replace(values=values)


def _suggested(Z: np.ndarray, X: np.ndarray, metric: str, args: Namespace, say: Say) -> int:
    if len(Z) < 2:
        raise ValueError("Choosing k needs at least 3 rows. Pass -k 1 or -k 2.")
    if args.min_size > 1:
        raise ValueError("--min-size needs a number for -k, or --height.")
    sample = None if metric == "precomputed" else _MOST_SILHOUETTE_ROWS
    if sample and len(X) > sample:
        say(f"Silhouettes are estimated from {sample:,} random rows.")
    suggestion = suggest_k(Z, X, metric=metric, sample_size=sample, backend=args.backend)
    say(suggestion)
    return suggestion.k


def _sizes(labels: np.ndarray) -> str:
    sizes, left = np.bincount(labels + 1)[1:], np.count_nonzero(labels < 0)
    shown = ", ".join(map(str, sizes[:_SIZES_SHOWN])) + ", ..." * (len(sizes) > _SIZES_SHOWN)
    rest = f" Rows labelled -1: {left:,}." if left else ""
    return f"Clusters: {len(sizes):,}. Their sizes: {shown or 'none'}.{rest}"


def _write(
    args: Namespace, table: Table, Z: np.ndarray, labels: np.ndarray | None, say: Say
) -> None:
    ids = table.ids or range(len(Z) + 1)
    as_text = args.labels and args.labels.suffix.lower() not in (".npy", ".parquet", ".pq")
    if as_text and table.ids and not args.exact_ids:
        ids = list(map(outputs.inert, table.ids))
        if ids != table.ids:
            say("Ids that a spreadsheet would run got an apostrophe; --exact-ids keeps them bare.")
    writers: dict[Path, outputs.Writer] = {}
    if args.newick:
        writers[args.newick] = lambda path: path.write_text(to_newick(Z, table.ids) + "\n", "utf-8")
    if args.linkage:
        writers[args.linkage] = lambda path: outputs.write_linkage(path, Z)
    if args.plot:
        writers[args.plot] = lambda path: _draw(path, Z, labels, args.height, table.ids)
    if labels is not None and args.labels not in (None, _STANDARD_OUTPUT):
        writers[args.labels] = lambda path: outputs.write_labels(path, table.id_name, ids, labels)
    outputs.write_all(writers)
    if writers:
        say(f"Wrote {', '.join(map(str, writers))}.")
    if labels is not None and args.labels == _STANDARD_OUTPUT:
        outputs.print_labels(sys.stdout, table.id_name, ids, labels)


def _draw(
    path: Path,
    Z: np.ndarray,
    labels: np.ndarray | None,
    height: float | None,
    ids: list[str] | None,
) -> None:
    from matplotlib.figure import Figure

    from ..plot import dendrogram

    figure = Figure(figsize=(10, 5), layout="constrained")
    dendrogram(Z, height=height, clusters=labels, labels=ids, ax=figure.subplots())
    figure.savefig(path, dpi=150)
