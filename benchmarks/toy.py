"""Run every benchmark once at toy size, in one process: `python -m benchmarks.toy`."""

from __future__ import annotations

import math
import os
from pathlib import Path

from . import floor
from .peers.cases import SETS, Catalogue


def run_suites() -> None:
    from asv_runner.discovery import disc_benchmarks

    os.environ["GPU_HCLUST_BENCH_TIER"] = "toy"  # read when the suites are imported
    for benchmark in disc_benchmarks(str(Path(__file__).parent)):
        ran, total = 0, math.prod(map(len, benchmark.params))
        benchmark.do_setup_cache()
        for index in range(total):
            benchmark.set_param_idx(index)
            if not benchmark.do_setup():  # True means skipped
                benchmark.do_run()
                ran += 1
        print(f"{benchmark.name}: ran {ran} of {total}")


def run_peers() -> None:
    for name, cases in SETS.items():
        ran = 0
        for case in cases(Catalogue(toy=True, all_peers=True)):
            for contender in case.contenders:
                if contender.installed() and not contender.gpu:
                    contender.prepare(case.rows())()
                    ran += 1
        print(f"peers, {name}: ran {ran}")


if __name__ == "__main__":
    run_suites()
    run_peers()
    floor.main(["--toy"])
