"""Hierarchical clustering on CUDA and on the CPU, equal to SciPy's bit for bit."""

from ._config import config_context, get_config, set_config
from ._errors import BackendUnavailableError, InsufficientMemoryError
from ._job import Plan
from ._linkage import linkage, linkage_vector, pdist, plan
from ._planning import available_backends

__version__ = "0.1.0"

__all__ = [
    "BackendUnavailableError",
    "InsufficientMemoryError",
    "Plan",
    "available_backends",
    "config_context",
    "get_config",
    "linkage",
    "linkage_vector",
    "pdist",
    "plan",
    "set_config",
]
