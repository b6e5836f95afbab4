"""Ward linkage with SciPy's bits and no matrix."""
