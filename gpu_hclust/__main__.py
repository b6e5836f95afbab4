"""The command line: ``gpu-hclust``, or ``python -m gpu_hclust``."""

from __future__ import annotations

import argparse
import importlib
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from . import __version__, accelerate, set_config
from ._config import BACKEND_NAMES
from ._errors import BackendUnavailableError
from .command import add_commands


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand, and return the exit status."""
    parser = _parser()
    arguments = parser.parse_args(argv)
    try:
        return arguments.command(arguments) or 0
    except (argparse.ArgumentError, BackendUnavailableError) as error:
        parser.exit(2, f"{parser.prog}: error: {error}\n")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"gpu-hclust: error: {message}. See {self.prog} --help.\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="gpu-hclust", description="Hierarchical clustering on CUDA and on the CPU."
    )
    parser.add_argument("--version", action="version", version=f"gpu_hclust {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    add_commands(commands)
    shared = _Parser(add_help=False)
    shared.add_argument("--backend", choices=BACKEND_NAMES, help="default: auto")

    run = commands.add_parser(
        "run", parents=[shared], help="run a script with SciPy's and scikit-learn's calls sped up"
    )
    run.add_argument("-m", dest="module", action="store_true", help="SCRIPT names a module")
    # Unlike two arguments, this one hands the script every word after its name, "--" included.
    run.add_argument("script", nargs=argparse.PARSER, metavar="SCRIPT", help="and its arguments")
    run.set_defaults(command=_run)

    demo = commands.add_parser("demo", parents=[shared], help="compare with SciPy on sample data")
    demo.set_defaults(command=_demo)
    return parser


def _run(arguments: argparse.Namespace) -> None:
    script = arguments.script[0]
    if not arguments.module:
        if not Path(script).exists():
            raise argparse.ArgumentError(None, f"there is no script {script!r}")
        if not sys.flags.safe_path:  # as `python script.py` would
            sys.path[0] = str(Path(script).resolve().parent)
    if arguments.backend:
        set_config(backend=arguments.backend)
    sys.argv = arguments.script
    with accelerate():
        if arguments.module:
            runpy.run_module(script, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(script, run_name="__main__")


def _demo(arguments: argparse.Namespace) -> int | None:
    return importlib.import_module("._demo", __package__).main(backend=arguments.backend)


if __name__ == "__main__":
    sys.exit(main())
