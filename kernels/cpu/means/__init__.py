"""Kernels that stand for each cluster by its mean, and so need no matrix."""
