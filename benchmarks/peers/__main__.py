"""Time gpu_hclust beside other libraries. Results are saved after each case, and merged."""

from __future__ import annotations

import argparse
import json
import re
import signal
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from .. import report
from ..inputs import METHODS, Task
from . import chart, runner, tables
from .cases import SETS, Case, Catalogue, own_file

_CHART = Path("images", "scaling.png")


def add_shared_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-k", "--cases", type=re.compile, default="", metavar="REGEX", help="only these cases")
    for kind in ("embeddings", "fingerprints"):
        add(f"--{kind}", type=Path, metavar="FILE", help=f"in place of generated {kind}")
    add("--toy", action="store_true", help="try the command on tiny inputs")
    add(
        "--write",
        type=Path,
        nargs="?",
        const=report.PAGE,
        metavar="PAGE",
        help="rewrite the marked parts of docs/performance.md, or of PAGE",
    )


def given_files(options: argparse.Namespace) -> dict[str, Path]:
    return {kind: path for kind in ("embeddings", "fingerprints") if (path := vars(options)[kind])}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    add, effort = parser.add_argument, runner.Effort()
    add("sets", nargs="*", metavar="SET", help=f"any of {', '.join(SETS)}; by default, all")
    add_shared_options(parser)
    add("--libraries", type=re.compile, default="", metavar="REGEX", help="only these libraries")
    add("--all-peers", action="store_true", help="run every peer that can, SciPy included")
    add("--resume", action="store_true", help="pass over cases that have saved results")
    add("--saved", action="store_true", help="measure nothing, and report the saved results")
    add("--list", action="store_true", help="print the cases' names")
    add("--results", type=Path, metavar="FILE", help="by default, .asv/peers.json")
    add("--repeats", type=int, default=effort.repeats, help="the most samples (%(default)s)")
    add("--enough", type=float, default=effort.enough, help="seconds of samples (%(default)s)")
    add("--limit", type=float, default=effort.limit, help="seconds for one call (%(default)s)")
    add = parser.add_argument_group("your own rows, in place of the sets").add_argument
    add("--data", type=Path, metavar="FILE", help="a .npy file, or a .npz file with the key X")
    add("--rows", type=int, help="use only the first so many")
    add("--method", choices=METHODS, default="ward")
    add("--metric", default="euclidean")
    add("--any-tree", action="store_true", help="pass match_scipy=False")
    return parser


def _chosen_sets(options: argparse.Namespace) -> dict[str, list[Case]]:
    if options.repeats < 1:
        raise ValueError("--repeats must be at least 1.")
    if options.data:
        if options.sets or options.write:
            raise ValueError("--data goes with neither a set nor --write.")
        task = Task(options.method, "", 0, 0, options.metric, not options.any_tree)
        return {"file": list(own_file(options.data, task, options.rows))}
    if unknown := set(options.sets) - set(SETS):
        raise ValueError(f"There is no set {unknown.pop()!r}. Choose from {', '.join(SETS)}.")
    catalogue = Catalogue(given_files(options), options.toy, options.all_peers)
    return {name: list(SETS[name](catalogue)) for name in options.sets or SETS}


class Store:
    """Results by set, case and library, in a JSON file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._cases: dict[str, Any] = json.loads(path.read_text()) if path.exists() else {}

    def get(self, group: str, case: Case) -> tuple[Case, dict[str, runner.Result]]:
        """The case as it was measured, and its results, ours first."""
        saved = self._cases.get(f"{group}: {case.name}")
        if not saved:
            return case, {}
        names = dict.fromkeys([*(each.name for each in case.contenders), *saved["results"]])
        results = {name: saved["results"][name] for name in names if name in saved["results"]}
        return case._replace(**saved["input"]), results

    def merge(self, group: str, case: Case, results: dict[str, runner.Result]) -> None:
        before, kept = self.get(group, case)
        self._cases[f"{group}: {case.name}"] = {
            "input": {"source": case.source, "n": case.n, "most_bytes": case.most_bytes},
            "results": (kept if before.source == case.source else {}) | results,
        }
        self._path.parent.mkdir(parents=True, exist_ok=True)
        draft = self._path.with_suffix(".tmp")
        draft.write_text(json.dumps(self._cases))
        draft.replace(self._path)


def _measure(chosen: list[tuple[str, Case]], store: Store, options: argparse.Namespace) -> None:
    gpu = runner.gpu_name()
    machine = report.machine() + (f" GPU: {gpu}." if gpu else "")
    stamp = {"machine": machine, "run": datetime.now(UTC).isoformat()}
    effort = runner.Effort(options.repeats, options.enough, options.limit)
    for group, case in chosen:
        before, saved = store.get(group, case)
        contenders = [
            each
            for each in case.contenders
            if options.libraries.search(each.name) and (not each.gpu or (gpu and each.installed()))
        ]
        done = before.source == case.source and all(each.name in saved for each in contenders)
        if not contenders or (options.resume and done):
            continue
        print(f"{group}: {case.name} ...", file=sys.stderr, flush=True)
        results = runner.run(contenders, case.rows(), effort)
        store.merge(group, case, {name: result | stamp for name, result in results.items()})


def _text(group: str, cases: list[Case], store: Store, page: Path | None = None) -> str:
    """The set's table. With a page, the chart is drawn beside it."""
    measured = [entry for case in cases if (entry := store.get(group, case))[1]]
    if not measured:
        return ""
    if group != "scaling":
        return tables.comparison(measured)
    if not page:
        return tables.scaling(measured)
    chart.draw(measured, page.parent / _CHART)
    return f"![Time and memory against rows]({_CHART.as_posix()})\n\n{tables.scaling(measured)}"


def _run(options: argparse.Namespace) -> int:
    sets = _chosen_sets(options)
    picked = {key: [case for case in sets[key] if options.cases.search(case.name)] for key in sets}
    chosen = [(group, case) for group in picked for case in picked[group]]
    if not chosen:
        raise ValueError(f"No case matches {options.cases.pattern!r}. See --list.")
    if options.list:
        print("\n".join(f"{group}: {case.name}" for group, case in chosen))
        return 0
    default = report.ROOT / ".asv" / ("peers-toy.json" if options.toy else "peers.json")
    store = Store(options.results or default)
    if not options.saved:
        _measure(chosen, store, options)
    for group, cases in picked.items():
        if text := _text(group, cases, store):
            print(f"\n{text}")
        if options.write and (text := _text(group, sets[group], store, options.write)):
            report.rewrite(options.write, group, text)
    results = (result for entry in chosen for result in store.get(*entry)[1].values())
    return int(any("failed" in result for result in results))


def main(arguments: list[str] | None = None) -> int:
    parser = _parser()
    try:
        return _run(parser.parse_args(arguments))
    except (OSError, ValueError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the workers are ended
    sys.exit(main())
