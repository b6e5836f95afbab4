"""How an engine reports that it cannot go on."""


class NonFiniteDistance(ArithmeticError):
    """A NaN or an infinity turned up between the clusters that hold two input rows.

    The caller works out why: either those rows' own distance is at fault, or an update overflowed.
    """

    def __init__(self, i: int, j: int) -> None:
        super().__init__(i, j)
        self.rows = (int(min(i, j)), int(max(i, j)))


class Unsuited(Exception):
    """The engine on rows does this input sooner, or knows better what is wrong with it."""
