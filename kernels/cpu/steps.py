"""The steps from which the three engines are made, each on a `Table` or on a `Square`."""

from __future__ import annotations

from typing import Any

from . import square, table
from .jit import by_class


def _step(name: str) -> Any:
    return by_class({table.Table: getattr(table, name), square.Square: getattr(square, name)})


may_continue = _step("may_continue")
entry = _step("entry")
nearest = _step("nearest")
merge = _step("merge")
absorb = _step("absorb")
release = _step("release")
