"""CUDA C++ sources, and the numba.cuda kernel for metrics that are functions of two rows."""
