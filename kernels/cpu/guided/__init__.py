"""Ward, centroid and median linkage with SciPy's bits and no matrix."""
