"""Time and memory against n."""

from __future__ import annotations

from pathlib import Path
from statistics import median

from .contenders import OURS
from .tables import Measured, finished

_MARKERS = "os^vDPX*"


def draw(measured: Measured, path: Path) -> None:
    from matplotlib.figure import Figure

    lines: dict[str, list[tuple[int, float, float]]] = {}
    for case, results in measured:
        for name, result in results.items():
            if finished(result):
                point = case.n, median(result["seconds"]), max(1.0, result["bytes"] / 1e6)
                lines.setdefault(name, []).append(point)

    figure = Figure(figsize=(10, 4.4), layout="constrained")
    panels = figure.subplots(1, 2)
    sizes = [case.n for case, _ in measured]
    labels = ("seconds", "peak memory, MB (1 or less is drawn at 1)")
    for column, (ax, label) in enumerate(zip(panels, labels, strict=True), 1):
        for (name, points), marker in zip(lines.items(), _MARKERS, strict=False):
            style = {"linewidth": 2.4} if name.startswith(OURS) else {"linestyle": "--"}
            values = [point[column] for point in points]
            ax.loglog([point[0] for point in points], values, marker=marker, label=name, **style)
        ax.set(xlabel="rows", ylabel=label)
        ax.set_xticks(sizes, [f"{n:,}" for n in sizes])
        ax.set_xticks([], minor=True)
        ax.yaxis.set_major_formatter("{x:,g}")
        ax.tick_params(which="minor", labelleft=False)
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(alpha=0.25)
    figure.suptitle("Ward linkage of Gaussian blobs in 8 dimensions (lower is better)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=110)
