// Single linkage on a condensed matrix, which it only reads.
#include "prim.cuh"
#include "stored.cuh"

extern "C" __global__ void __launch_bounds__(MAX_THREADS, 1)
    prim_merges(LOOP_PARAMETERS, const Stored* matrix) {
  prim(mail, budget, FOREST, [&](int i, int j) { return matrix[pair_offset(n, i, j)]; });
}
