"""Write a tree in the Newick format."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from .tree import check_tree

# Readers turn a bare underscore into a blank, and NEXUS readers split at the other marks.
_BARE = re.compile(r"""[^\s()\[\]{}:;,'"=_]+""")
# The format has no way to write a line break. Biopython drops a leading apostrophe, and takes an
# unpaired backslash before a quote for an escape.
_UNWRITABLE = re.compile(r"[\r\n]|\A'|(?<!\\)(\\\\)*\\('|\Z)")


def to_newick(Z: Any, labels: Iterable[Any] | None = None) -> str:
    """Return a tree as Newick text, for tools such as Biopython, ete, ape and iTOL.

    A branch's length is the difference between the heights at its ends, in full precision. It is
    negative at an inversion.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
        A linkage matrix.
    labels : iterable of length n, optional
        The leaves' names, quoted as needed; by default their row numbers. A name that would not
        read back is refused: one that holds a line break, starts with an apostrophe, or would
        put an unpaired backslash before a quote.

    Examples
    --------
    >>> to_newick([[0, 1, 1.0, 2], [2, 3, 2.5, 3]], ["cat", "dog", "sea lion"])
    "('sea lion':2.5,(cat:1.0,dog:1.0):1.5);"
    """
    tree = check_tree(Z)
    if isinstance(labels, str):
        raise TypeError("labels must hold one name for each leaf, not be one string.")
    names = [_name(label) for label in (range(tree.n) if labels is None else labels)]
    if len(names) != tree.n:
        raise ValueError(f"The tree has {tree.n} leaves, but there are {len(names)} labels.")
    if not np.isfinite(tree.heights).all():
        raise ValueError("Newick cannot hold an infinite height.")
    lengths = (tree.heights[tree.parents] - tree.heights).tolist()
    ends = [f":{length!r}" for length in lengths[:-1]] + [";"]
    n, left, right = tree.n, tree.left.tolist(), tree.right.tolist()
    pieces: list[str] = []
    pending: list[int | str] = [tree.root]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            pieces.append(item)
        elif item < n:
            pieces += names[item], ends[item]
        else:
            pending += ends[item], ")", right[item - n], ",", left[item - n], "("
    return "".join(pieces)


def _name(label: Any) -> str:
    text = str(label)
    if _BARE.fullmatch(text):
        return text
    if _UNWRITABLE.search(text):
        raise ValueError(
            f"The label {text!r} would not read back from Newick. Remove its line break, its "
            "leading apostrophe, or the backslash at its end or before an apostrophe."
        )
    return "'" + text.replace("'", "''") + "'"
