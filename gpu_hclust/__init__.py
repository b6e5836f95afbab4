"""Hierarchical clustering on CUDA and on the CPU, equal to SciPy's bit for bit."""

from typing import TYPE_CHECKING

from ._accelerate import accelerate
from ._config import config_context, get_config, set_config
from ._errors import BackendUnavailableError, InsufficientMemoryError
from ._job import Plan
from ._lazy import Lazy as _Lazy
from ._linkage import linkage, linkage_vector, pdist, plan
from ._many import linkage_many
from ._ordering import order_leaves
from ._planning import available_backends
from .analysis.divisive import divisive
from .analysis.late import Outliers, outliers
from .analysis.suggestion import Suggestion, suggest_k
from .trees.cuts import cut
from .trees.newick import to_newick

__version__ = "0.1.0"

__all__ = [
    "BackendUnavailableError",
    "InsufficientMemoryError",
    "Outliers",
    "Plan",
    "Suggestion",
    "accelerate",
    "available_backends",
    "config_context",
    "cut",
    "divisive",
    "get_config",
    "hierarchy",
    "linkage",
    "linkage_many",
    "linkage_vector",
    "order_leaves",
    "outliers",
    "pdist",
    "plan",
    "set_config",
    "suggest_k",
    "to_newick",
]

# Each lazy name is listed twice: for the interpreter here, and for type checkers below. One that
# needs an extra stays out of `__all__`, so that `import *` works without it.
_LAZY: dict[str, _Lazy] = {
    "AgglomerativeClustering": _Lazy(".estimators.agglomerative", extra="sklearn"),
    "CoarseAgglomerative": _Lazy(".estimators.coarse", extra="sklearn"),
    "DivisiveClustering": _Lazy(".estimators.divisive", extra="sklearn"),
    "FeatureAgglomeration": _Lazy(".estimators.features", extra="sklearn"),
    "hierarchy": _Lazy(".hierarchy"),
    "plot": _Lazy(".plot", extra="plot"),
}

if TYPE_CHECKING:
    from . import hierarchy as hierarchy
    from . import plot as plot
    from .estimators.agglomerative import AgglomerativeClustering as AgglomerativeClustering
    from .estimators.coarse import CoarseAgglomerative as CoarseAgglomerative
    from .estimators.divisive import DivisiveClustering as DivisiveClustering
    from .estimators.features import FeatureAgglomeration as FeatureAgglomeration
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value = _LAZY[name].load(name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *(name for name, lazy in _LAZY.items() if lazy.installed)})
