"""The `cluster` and `doctor` commands."""

from __future__ import annotations

import argparse
import importlib.util
import io
import os
import sys
import warnings
from typing import Any

from .._errors import BackendUnavailableError
from .doctor import examine
from .options import add_arguments

#: How the library's messages name an argument, and how the command does.
_SPELLINGS = {
    "match_scipy=False": "--fast",
    'metric="precomputed"': "--precomputed",
    "metric='precomputed'": "--precomputed",
    "backend=": "--backend ",
    "n_clusters must": "-k must",
    "min_size must": "--min-size must",
}


def add_commands(commands: Any) -> None:
    """Add both to the result of `ArgumentParser.add_subparsers`."""
    cluster = commands.add_parser("cluster", help="cluster the rows of a table")
    add_arguments(cluster)
    cluster.set_defaults(command=_cluster)
    checkup = commands.add_parser("doctor", help="check the installation and each backend")
    checkup.set_defaults(command=_doctor)


def _cluster(arguments: argparse.Namespace) -> int:
    if not all(map(importlib.util.find_spec, ["pyarrow", *["matplotlib"] * bool(arguments.plot)])):
        return _fail("this command needs more packages: pip install 'gpu-hclust[cli]'")
    from .cluster import cluster

    if isinstance(sys.stdout, io.TextIOWrapper):  # ids and names may hold any letter
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            cluster(arguments)
            sys.stdout.flush()
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error)
    except (ValueError, MemoryError, BackendUnavailableError) as error:
        return _fail(error)
    return 0


def _doctor(_: argparse.Namespace) -> int:
    try:
        return 0 if examine() else 1
    except ValueError as error:
        return _fail(error)


def _fail(message: object, status: int = 1) -> int:
    _say("error", message)
    return status


def _say(kind: str, message: object) -> None:
    text = " ".join(str(message).splitlines())
    for ours, theirs in _SPELLINGS.items():
        text = text.replace(ours, theirs)
    print(f"gpu-hclust: {kind}: {text}", file=sys.stderr)
