"""Assemble a kernel file's source, with the C++ that the Python formulas write for it."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from pathlib import Path

from ..formulas.kinds import Fold
from ..formulas.methods import Method
from ..formulas.value import Op, Value

#: A fused multiply-add rounds once where SciPy rounds twice.
OPTIONS = ("--std=c++17", "--fmad=false")

_INCLUDE = re.compile(r'#include "(.+)"')
_SPELLINGS: dict[Op, str] = {
    "add": "{} + {}",
    "sub": "{} - {}",
    "mul": "{} * {}",
    "div": "{} / {}",
    "abs": "fabs({})",
    "sqrt": "sqrt({})",
    "less": "{} < {}",
    "differs": "{} != {}",
    "where": "{} ? {} : {}",
    "fma": "fma({}, {}, {})",
    "common_bits": "__popcll({} & {})",
}
_FOLD = """\
struct Fold {{
  typedef {cell} Cell;
  typedef {sum} Sum;
  static constexpr int SUMS = {fold.sums};
  static constexpr bool PACKED = {fold.packed:d}, WEIGHTED = {fold.weighted:d};
  static constexpr bool PAIRED = {fold.paired:d}, NORMED = {normed:d};
  __device__ static void step(Sum* s, Cell x, Cell y, double w) {{ {step} }}
  __device__ static double norm(double s) {{ {norm} }}
  __device__ static double finish(const Sum* s, double nx, double ny, double d) {{ {finish} }}
}};
"""
_UPDATE = """\
__device__ inline double update(double a, double b, double h, double nx, double ny, double ni) {{
  {update}
}}
__device__ inline double start(double distance, double nx, double ni) {{ {start} }}
"""


class _Variable(Value):
    """A C++ variable. Each operation on it appends one statement to its function's body."""

    def __init__(self, name: str, body: list[str]) -> None:
        self.name, self.body = name, body

    def __str__(self) -> str:
        return self.name

    def emit(self, op: Op, *operands: Value | float) -> _Variable:
        spelled = (x if isinstance(x, Value) else float(x).hex() for x in operands)
        name = f"v{len(self.body)}"
        self.body.append(f"[[maybe_unused]] const auto {name} = {_SPELLINGS[op].format(*spelled)};")
        return _Variable(name, self.body)


@functools.cache
def source(file: str, formula: Fold | Method | None = None, narrow: bool = False) -> str:
    """The file with its includes inlined, so that a compile cache notices an edit to any of them.

    A `Fold` is included as "fold.cuh", and a `Method` as "update.cuh". With `narrow`, the
    matrix has entries of 32 bits.
    """
    generated = {}
    if isinstance(formula, Fold):
        generated["fold.cuh"] = _fold(formula)
    elif formula:
        generated["update.cuh"] = _update(formula)
    seen = set()

    def expand(name: str) -> Iterable[str]:
        if name in seen:
            return
        seen.add(name)
        text = generated.get(name) or Path(__file__).with_name(name).read_text(encoding="utf-8")
        yield f'#line 1 "{name}"'
        for number, line in enumerate(text.splitlines(), start=1):
            if included := _INCLUDE.fullmatch(line):
                yield from expand(included[1])
                line = f'#line {number + 1} "{name}"'
            yield line

    return "#define NARROW\n" * narrow + "\n".join(expand(file)) + "\n"


def _variables(names: Iterable[str]) -> tuple[list[str], tuple[_Variable, ...]]:
    body: list[str] = []
    return body, tuple(_Variable(name, body) for name in names)


def _returning(body: list[str], result: Value) -> str:
    return " ".join([*body, f"return {result};"])


def _update(method: Method) -> str:
    body, operands = _variables(["a", "b", "h", "nx", "ny", "ni"])
    update = _returning(body, method.update(*operands))
    body, operands = _variables(["distance", "nx", "ni"])
    return _UPDATE.format(update=update, start=_returning(body, method.start(*operands)))


def _fold(fold: Fold) -> str:
    slots = [f"s[{k}]" for k in range(fold.sums)]
    body, (x, y, w, *sums) = _variables(["x", "y", "w", *slots])
    results = fold.advance(tuple(sums), x, y, w)
    step = " ".join([*body, *(f"s[{k}] = {result};" for k, result in enumerate(results))])

    body, (total,) = _variables(["s"])
    norm = _returning(body, fold.norm(total) if fold.norm else total)

    body, (nx, ny, d, *sums) = _variables(["nx", "ny", "d", *(f"double({s})" for s in slots)])
    finish = _returning(body, fold.finish(tuple(sums), nx, ny, d))

    cell, sum_type = ("uint64", "int") if fold.packed else ("double", "double")
    normed = fold.norm is not None
    return _FOLD.format(
        fold=fold, cell=cell, sum=sum_type, normed=normed, step=step, norm=norm, finish=finish
    )
