"""Markdown tables, and the marked places in docs/performance.md where they go."""

from __future__ import annotations

import platform
import re
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path

import psutil

import gpu_hclust as gh
from gpu_hclust._resources import usable_cores

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "performance.md"
_PACKAGES = ("numpy", "numba", "scipy", "scikit-learn", "fastcluster", "quitefastmst", "cuhc")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Padded, so that it reads well in a terminal too."""
    cells = [[cell.replace("|", r"\|") for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def rounded(value: float) -> str:
    """Three significant digits, without an exponent."""
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def duration(seconds: float) -> str:
    return f"{rounded(seconds)} s" if seconds >= 0.1 else f"{rounded(1000 * seconds)} ms"


def megabytes(count: float) -> str:
    return f"{count / 1e6:,.0f} MB" if count >= 1e6 else "<1 MB"


def machine() -> str:
    """The hardware and the versions, in two sentences."""
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = psutil.virtual_memory().total / 2**30
    installed = {package.name: package.version for package in metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in _PACKAGES if name in installed)
    return (
        f"{models[0] if models else platform.machine()}, {usable_cores()} cores, {memory:.0f} GiB. "
        f"Python {platform.python_version()}, gpu_hclust {gh.__version__}, {versions}."
    )


def rewrite(page: Path, name: str, text: str) -> None:
    """Replace what stands between the page's markers for `name`."""
    begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
    before, _, rest = page.read_text(encoding="utf-8").partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        raise ValueError(f"{page} needs the line {begin} and, below it, {end}.")
    page.write_text(f"{before}{begin}\n\n{text}\n\n{end}{after}", encoding="utf-8")
