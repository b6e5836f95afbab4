// The condensed distance matrix of a `Fold`, a band of rows at a time.
#include "stored.cuh"
#include "tile.cuh"

extern "C" __global__ void row_norms(const Cell* cells, const double* weights, double* norms,
                                     int n, int d) {
  const Points points{cells, weights, norms, n, d};
  const int64 i = global_thread();
  if (i < n) norms[i] = Fold::norm(pair_sums(points, i, i).even[0]);
}

// Rows [first, last) of the matrix, into `band`. The grid covers them and the columns from `first`.
extern "C" __global__ void __launch_bounds__(TILE_THREADS, 2)
    distance_band(const Cell* cells, const double* weights, const double* norms, int n, int d,
                  int first, int last, Stored* band) {
  if (blockIdx.x < blockIdx.y) return;
  const int64 origin = pair_offset(n, first, first + 1);
  tile_distances(Points{cells, weights, norms, n, d}, first + blockIdx.y * TILE,
                 first + blockIdx.x * TILE, [&](int i, int j, double distance) {
                   if (i < last && i < j) band[pair_offset(n, i, j) - origin] = distance;
                 });
}
