"""Pictures of trees, drawn with matplotlib. Each function draws on `ax` and returns it."""

from .criteria import choose_k
from .heatmaps import heatmap
from .style import colors
from .trees import dendrogram

__all__ = ["choose_k", "colors", "dendrogram", "heatmap"]
