"""The asv suites."""

# asv forks each case from one process. What that has loaded, no case spends a second loading.
import scipy.cluster.hierarchy  # noqa: F401
import sklearn.cluster  # noqa: F401
from numba.core.registry import cpu_target

cpu_target.target_context.refresh()
