// Single linkage with no matrix: each distance is computed at the one time that it is needed.
#include "points.cuh"
#include "prim.cuh"

extern "C" __global__ void __launch_bounds__(MAX_THREADS, 1)
    prim_merges(LOOP_PARAMETERS, const Cell* cells, const double* weights, const double* norms, int d) {
  const Points points{cells, weights, norms, n, d};
  prim(mail, budget, FOREST, [&](int i, int j) { return pair_sums(points, i, j).distance(points, i, j); });
}
