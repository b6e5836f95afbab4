"""Colours, axes and text that all the plots share."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_rgba_array

FONT_SIZE = 8
INK, FADED = "0.3", "0.7"
_LONGEST_NAME = 32
_LETTERS_PER_LINE = 1.4  # that fit across the height of a line of text
# Tableau's ten, then their light shades, less the greys: grey stands for no cluster.
_PALETTE = mpl.colormaps["tab20"]([i for odd in (0, 1) for i in range(odd, 20, 2) if i // 2 != 7])


def colors(labels: Any) -> np.ndarray:
    """Return the RGBA colour that the plots give each cluster label. -1 is grey.

    Colours repeat after 18 clusters.

    Examples
    --------
    >>> colors([0, 1, 0]).shape
    (3, 4)
    """
    labels = np.asarray(labels)
    if labels.dtype.kind not in "iu":
        raise ValueError(f"Cluster labels must be integers, not {labels.dtype}.")
    return np.where(
        labels[..., None] < 0, to_rgba_array(FADED)[0], _PALETTE[labels % len(_PALETTE)]
    )


def axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=size, layout="constrained")[1]


def room(ax: Axes, horizontal: bool) -> int:
    """How many lines of text fit side by side along the axes."""
    points = (ax.bbox.width if horizontal else ax.bbox.height) * 72 / ax.figure.dpi
    return max(2, int(points / (1.25 * FONT_SIZE)))


def names_of(labels: Iterable[Any] | None, count: int, argument: str) -> Sequence[Any]:
    """By position, whatever index a pandas object has."""
    if isinstance(labels, str):
        raise TypeError(f"{argument} must hold one name each, not be one string.")
    names = range(count) if labels is None else list(labels)
    if len(names) != count:
        raise ValueError(f"{argument} must hold {count:,} names, but holds {len(names):,}.")
    return names


def set_names(axis: Axis, names: Iterable[Any], room: float) -> None:
    """Tick labels at 0, 1, 2..., never read as mathematics, in fonts that have their letters."""
    texts = [_shortened(" ".join(str(name).split())) for name in names]
    families = [*mpl.rcParams["font.family"], *_more_families("".join(texts))]
    crowded = (max(map(len, texts), default=0) + 1) * len(texts) > _LETTERS_PER_LINE * room
    axis.set_tick_params(length=0, tick1On=False, tick2On=False)
    axis.set_ticks(
        range(len(texts)),
        texts,
        parse_math=False,
        usetex=False,
        fontfamily=families,
        fontsize=FONT_SIZE,
        rotation=90 if crowded and axis.axis_name == "x" else 0,
    )


def _shortened(text: str) -> str:
    half = _LONGEST_NAME // 2
    text = text if len(text) <= _LONGEST_NAME else f"{text[:half]}…{text[1 - half :]}"
    return "".join("\ufffd" if letter < " " else letter for letter in text)  # SVG forbids those


def _more_families(text: str) -> list[str]:
    """Installed fonts for the letters that the default one lacks."""
    default = font_manager.findfont(font_manager.FontProperties())
    missing, families = set(map(ord, text)) - _letters(default), []
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda f: ("Sans" not in f.name, f.name))
    for font in fonts:
        usable = missing and font.weight == 400 and "Last Resort" not in font.name
        if usable and (found := missing & _letters(font.fname)):
            missing -= found
            families.append(font.name)
    return families


@functools.lru_cache(maxsize=8)
def _letters(path: str) -> frozenset[int]:
    return frozenset(font_manager.get_font(path).get_charmap())
