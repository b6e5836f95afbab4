"""Time gpu_hclust beside other libraries: `python -m benchmarks.peers`."""
