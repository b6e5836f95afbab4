"""Public names that are imported on first use, because they need a heavy or optional library."""

from __future__ import annotations

import importlib
import importlib.util
from typing import Any, NamedTuple

#: For each extra, the library that it brings: its import name and its own.
_EXTRAS = {"sklearn": ("sklearn", "scikit-learn"), "plot": ("matplotlib", "matplotlib")}


class Lazy(NamedTuple):
    #: Relative to the package. A name that equals the module's own stands for the module.
    module: str
    extra: str | None = None

    @property
    def installed(self) -> bool:
        return self.extra is None or importlib.util.find_spec(_EXTRAS[self.extra][0]) is not None

    def load(self, name: str) -> Any:
        if self.extra and not self.installed:
            raise ImportError(
                f"gpu_hclust.{name} needs {_EXTRAS[self.extra][1]}. Install it with: "
                f"pip install 'gpu-hclust[{self.extra}]'"
            )
        module = importlib.import_module(self.module, __package__)
        return module if self.module == f".{name}" else getattr(module, name)
