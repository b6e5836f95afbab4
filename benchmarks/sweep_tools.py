"""Everything public but `linkage`, at several sizes, beside the fastest peer."""

from __future__ import annotations

import argparse
import re
import sys
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np

from . import measure, report
from .sweep import SIZES, WIDTHS, ratio, seconds
from .tool_cases import CASES, TREES, Case

# By the power of n in a job's time: the most rows times columns that a run has time for, and the
# size from which growth is measured.
_MOST_CELLS = {0: 4e6, 1: 4e6, 2: 4e6, 3: 2e3}
_GROWN_FROM = {0: 2000, 1: 20_000, 2: 1000, 3: 200}
_GROWN_KIND, _LEAST_BYTES, _TOY_ROWS = 3, 1e6, 30
_STEP = 5  # the most by which a peer's rows grow on the way to a size
_WORK_TO_WARM = 3e8  # larger jobs find the kernels loaded, or hardly notice


class Series:
    """One case on one kind of input, at rising sizes."""

    def __init__(self, case: Case, kind: Any, limit: float) -> None:
        self.case, self.kind, self.limit = case, kind, limit
        #: The rows that the peer has been timed on, and its times.
        self._timed: list[tuple[int, float]] = []

    def cell(self, n: int) -> str:
        case, columns = self.case, 1 if self.case.on_trees else self.kind
        if n * columns > _MOST_CELLS[case.time]:
            return "-"
        ours, *peers = case.prepare(n, self.kind)
        if n**case.time * columns < _WORK_TO_WARM:
            ours()
        if not case.rivalled:
            return report.duration(seconds([ours])[0])
        if not self._reaches(n):
            return ratio(self._scaled(n) / seconds([ours])[0], "~")
        if not self._timed and case.peer != "R":
            peers[0]()
        mine, theirs = seconds([ours, *peers])
        self._timed.append((n, theirs))
        return ratio(theirs / mine)

    def _reaches(self, n: int) -> bool:
        """Time the peer on more and more rows, and say whether n of them are within the limit."""
        while self._timed and self.case.scales:
            rows, taken = self._timed[-1]
            # Some peers grow faster than the job does.
            factor = min(_STEP, (self.limit / taken) ** (1 / (self.case.time + 0.5)))
            if factor * rows >= n:
                break
            if factor < 1.5:
                return False
            rows = int(factor * rows)
            self._timed.append((rows, seconds(self.case.prepare(rows, self.kind)[1:])[0]))
        return True

    def _scaled(self, n: int) -> float:
        """The peer's time by the job's power of n. A cubic job is quadratic on a lopsided tree."""
        (few, quick), (rows, taken) = self._timed[0], self._timed[-1]
        seen = np.log(taken / quick) / np.log(rows / few) if rows > few else 0
        return taken * (n / rows) ** min(max(2, seen), self.case.time)


def growth(case: Case, n: int) -> list[str]:
    """Time and peak memory at 10 n over those at n, each beside what the job needs."""
    if case.name.startswith("gpu-hclust"):  # another process's memory is not ours to see
        return ["", ""]
    found = []
    for size in (n, 10 * n):
        call = case.prepare(size, TREES[0] if case.on_trees else _GROWN_KIND)[0]
        seconds([call])  # a small call loads its kernels only after a few turns
        found.append((seconds([call])[0], max(measure.host_bytes(call), _LEAST_BYTES)))
    factors, needs = np.divide(found[1], found[0]), (10**case.time, 10**case.memory)
    return [
        f"{factor:.0f} of {need:,}" if factor <= 2 * need else f"**{factor:.0f} of {need:,}**"
        for factor, need in zip(factors, needs, strict=True)
    ]


def line(case: Case, sizes: Sequence[int], widths: Sequence[int], limit: float) -> list[str]:
    kinds = TREES if case.on_trees else widths
    series = [Series(case, kind, limit) for kind in kinds]
    # This goes first, since small calls alone would be slow to load their kernels.
    grown = growth(case, min(_GROWN_FROM[case.time], max(sizes)))
    cells = [" / ".join(one.cell(n) for one in series) for n in sizes]
    return [case.name, case.peer, *cells, *grown]


def toy(cases: Sequence[Case]) -> None:
    """Enough to show that every call still runs, and the measuring too."""
    for case in cases:
        calls = case.prepare(_TOY_ROWS, TREES[0] if case.on_trees else _GROWN_KIND)
        for call in calls[: 1 + case.rivalled]:
            call()
    print(*line(cases[0], (_TOY_ROWS, 2 * _TOY_ROWS), [_GROWN_KIND], 0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", metavar="NAME", help="a pattern that picks calls")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--widths", type=int, nargs="+", default=WIDTHS)
    parser.add_argument("--limit", type=float, default=0.5, help="the longest that a peer may take")
    parser.add_argument("--toy", action="store_true", help="only run each call once, on few rows")
    parser.add_argument("--write", nargs="?", type=Path, const=report.PAGE, metavar="PAGE")
    options = parser.parse_args()
    cases = [case for case in CASES if re.search(options.k, case.name)]
    if not cases or (options.k and options.write):
        parser.error("-k must match some call's name, and does not go with --write")
    warnings.simplefilter("ignore")
    matplotlib.use("agg")
    sys.setrecursionlimit(10**6)  # for the peers, on lopsided trees
    if options.toy:
        toy(cases)
        return
    lines = []
    for case in cases:
        start = time.perf_counter()
        lines.append(line(case, options.sizes, options.widths, options.limit))
        print(*lines[-1], f"({time.perf_counter() - start:.0f} s)", sep=" | ", flush=True)
    sizes = (f"{n:,} rows" for n in options.sizes)
    table = report.table(["call", "peer", *sizes, "time at 10 n", "memory at 10 n"], lines)
    print(text := f"{table}\n\nMeasured on {report.machine()}")
    if options.write:
        report.rewrite(options.write, "sweep-tools", text)


if __name__ == "__main__":
    main()
