// Distances between two runs of 64 points, by one block of 256 threads.
#include "points.cuh"

constexpr int TILE = 64;
constexpr int TILE_SIDE = 16;            // threads along each side
constexpr int PATCH = TILE / TILE_SIDE;  // each thread keeps PATCH x PATCH pairs in registers
constexpr int TILE_THREADS = TILE_SIDE * TILE_SIDE;
constexpr int STAGE = 16;  // coordinates in shared memory at a time; even

// Points past the end repeat the last one, which keeps bounds checks out of the inner loop.
__device__ inline void stage_points(Cell (*staged)[TILE], const Points& points, int first,
                                    int start, int count) {
  for (int slot = threadIdx.x; slot < count * TILE; slot += TILE_THREADS) {
    const int k = slot / TILE, i = slot % TILE;
    staged[k][i] = points.at(min(first + i, points.n - 1), start + k);
  }
}

// Calls take(i, j, distance) for each i from `top` and j from `left` that is a point.
// Neighbouring threads get neighbouring j. The whole block must make the call.
template <class Take>
__device__ void tile_distances(const Points& points, int top, int left, Take take) {
  __shared__ Cell xs[STAGE][TILE];
  __shared__ Cell ys[STAGE][TILE];
  const int row = threadIdx.x / TILE_SIDE, column = threadIdx.x % TILE_SIDE;
  const int in_pairs = points.depth() / 2 * 2;
  Sums sums[PATCH * PATCH];

  for (int start = 0; start < in_pairs; start += STAGE) {
    const int count = min(STAGE, in_pairs - start);
    stage_points(xs, points, top, start, count);
    stage_points(ys, points, left, start, count);
    __syncthreads();
#pragma unroll 1
    for (int k = 0; k < count; k += 2) {
      const double even_weight = points.weight(start + k), odd_weight = points.weight(start + k + 1);
#pragma unroll
      for (int p = 0; p < PATCH * PATCH; p++) {
        const int i = row + p / PATCH * TILE_SIDE, j = column + p % PATCH * TILE_SIDE;
        sums[p].add_even(xs[k][i], ys[k][j], even_weight);
        sums[p].add_odd(xs[k + 1][i], ys[k + 1][j], odd_weight);
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (int p = 0; p < PATCH * PATCH; p++) {
    const int i = top + row + p / PATCH * TILE_SIDE, j = left + column + p % PATCH * TILE_SIDE;
    if (i < points.n && j < points.n) {
      sums[p].close(points, i, j);
      take(i, j, sums[p].distance(points, i, j));
    }
  }
}
