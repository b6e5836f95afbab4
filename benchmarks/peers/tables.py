"""Saved results as tables."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import median

import numpy as np

from ..report import duration, megabytes, rounded, table
from .cases import Case
from .contenders import OURS, OURS_ON_GPU, SCIPY
from .runner import Result

Measured = list[tuple[Case, dict[str, Result]]]

_HEADER = (
    *("case", "input", "library", "time", "peak memory", "result"),
    *("time ÷ ours", "target", "verdict"),
)


def finished(result: Result) -> bool:
    return not {"skipped", "failed"} & set(result)


def comparison(measured: Measured) -> str:
    rows = [row for case, results in measured for row in _rows(case, results)]
    return f"{table(_HEADER, rows)}\n\n{_footer(measured, any('†' in row[6] for row in rows))}"


def scaling(measured: Measured) -> str:
    def cell(result: Result | None) -> str:
        if result and finished(result):
            return f"{duration(median(result['seconds']))}, {megabytes(result['bytes'])}"
        return _excuse(result) if result else ""

    names = list(dict.fromkeys(name for _, results in measured for name in results))
    rows = [[case.source, *map(cell, map(results.get, names))] for case, results in measured]
    return f"{table(['ward', *names], rows)}\n\n{_footer(measured, False)}"


def _footer(measured: Measured, mixed: bool) -> str:
    machines = (result["machine"] for _, results in measured for result in results.values())
    notes = [f"Measured on {machine}" for machine in dict.fromkeys(machines)]
    return "\n".join(notes + ["† The two times come from different runs."] * mixed)


def _rows(case: Case, results: dict[str, Result]) -> Iterator[list[str]]:
    label = [case.task.options() if case.task else case.name, case.source]
    ours = results.get(OURS, {"skipped": ""})
    for name, result in results.items():
        if not finished(result):
            cells = [_excuse(result), "", "", "", *_ratio_target(case.ratios.get(name), None)]
        else:
            memory = megabytes(result["bytes"]) if "bytes" in result else ""
            cells = [duration(median(result["seconds"])), memory, agreement(name, results)]
            cells += _own_target(case, result) if name == OURS else _ratio(case, name, result, ours)
        yield [*label, name, *cells]
        label = ["", ""]


def _excuse(result: Result) -> str:
    kind = "skipped" if "skipped" in result else "failed"
    return f"{kind}: {result[kind].splitlines()[0][:60]}"


def _own_target(case: Case, result: Result) -> list[str]:
    if case.most_bytes:
        return ["", f"≤ {megabytes(case.most_bytes)}", _verdict(result["bytes"] <= case.most_bytes)]
    if case.most_seconds:
        met = median(result["seconds"]) <= case.most_seconds
        return ["", f"≤ {case.most_seconds} s", _verdict(met)]
    return ["", "", ""]


def _ratio(case: Case, name: str, result: Result, ours: Result) -> list[str]:
    if not finished(ours):
        return ["", *_ratio_target(case.ratios.get(name), None)]
    ratio = median(result["seconds"]) / median(ours["seconds"])
    mark = "" if result["run"] == ours["run"] else " †"
    return [f"{rounded(ratio)}x{mark}", *_ratio_target(case.ratios.get(name), ratio)]


def _ratio_target(target: float | None, ratio: float | None) -> list[str]:
    if target is None:
        return ["", ""]
    shown = f"≥ {target:g}x" if target >= 1 else f"≥ 1/{1 / target:g}"
    return [shown, "not measured" if ratio is None else _verdict(ratio >= target)]


def _verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def agreement(name: str, results: dict[str, Result]) -> str:
    """How a result compares with SciPy's or, where SciPy did not run, with the first peer's."""
    answers = {key: result["answer"] for key, result in results.items() if result.get("answer")}
    peers = [key for key in (SCIPY, *answers) if key in answers and key not in (OURS, OURS_ON_GPU)]
    if name not in answers or not peers or name == peers[0]:
        return ""
    own, theirs = answers[name], answers[peers[0]]
    if own["digest"] == theirs["digest"]:
        return f"= {peers[0]}"
    close = own["sums"] and theirs["sums"] and np.allclose(own["sums"], theirs["sums"], rtol=1e-5)
    return f"{'≈' if close else '≠'} {peers[0]}"
