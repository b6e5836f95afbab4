"""numba kernels, one algorithm or structure a file."""
