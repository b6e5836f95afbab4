"""The criteria for choosing k, one above the other."""

from __future__ import annotations

from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter, MaxNLocator, PercentFormatter

from ..analysis.suggestion import Suggestion
from . import style

_SPACING = 0.06


def choose_k(suggestion: Suggestion, *, ax: Axes | None = None) -> Axes:
    """Draw the result of `suggest_k`: each criterion's curve, its pick, and the suggested k.

    The curves go into `ax.child_axes`, which share the space and the x axis of `ax`.

    Examples
    --------
    >>> from gpu_hclust import linkage, suggest_k
    >>> X = [[0], [1], [2], [20], [21], [22], [50], [52]]
    >>> choose_k(suggest_k(linkage(X), X)).get_title()
    'k = 3: the gap and the elbow agree'
    """
    if not isinstance(suggestion, Suggestion):
        raise TypeError("choose_k draws the result of suggest_k: choose_k(suggest_k(Z, X)).")
    offered = [
        ("gap", "relative gap", suggestion.relative_gap),
        ("silhouette", "silhouette", suggestion.silhouette),
        ("elbow", "within SS", suggestion.wcss),
    ]
    curves = [
        (criterion, name, values) for criterion, name, values in offered if values is not None
    ]
    ax, ks = style.axes(ax, (7, 1.2 + 1.3 * len(curves))), suggestion.ks
    ax.set(xlabel="number of clusters, k", yticks=[], xlim=(ks[0] - 0.5, ks[-1] + 0.5))
    ax.set_title(f"k = {suggestion.k}: {suggestion.reason}", fontsize="medium", wrap=True)
    ax.xaxis.set_major_locator(MaxNLocator(20, integer=True, min_n_ticks=1))
    ax.set_frame_on(False)
    step = (1 + _SPACING) / len(curves)
    for index, (criterion, name, values) in enumerate(reversed(curves)):
        panel = ax.inset_axes((0, index * step, 1, step - _SPACING), sharex=ax)
        panel.axvline(suggestion.k, color="black", linestyle="--", linewidth=0.8)
        panel.plot(ks, values, ".-", color=style.INK, linewidth=1)
        if pick := suggestion.picks.get(criterion):
            panel.plot(pick, values[ks == pick], "o", color="tab:red", label=f"{criterion}: {pick}")
            panel.legend(frameon=False, fontsize=style.FONT_SIZE, handletextpad=0)
        if criterion == "gap":
            panel.yaxis.set_major_formatter(PercentFormatter(1))
        if criterion == "elbow" and values.min() > 0:
            panel.set_yscale("log")
            panel.yaxis.set_major_formatter(LogFormatter())
            panel.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.4)))
        panel.set_ylabel(name)
        panel.margins(y=0.15)
        panel.tick_params(which="both", labelbottom=False, labelsize=style.FONT_SIZE)
        panel.spines[["top", "right"]].set_visible(False)
    return ax
