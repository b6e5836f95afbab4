// Rounds of mutual merges on the condensed matrix. The host picks the pairs.
//
// `live`, `queries` and `kept` ascend. Neighbouring threads read along a row wherever they can.
#include "forest.cuh"
#include "stored.cuh"
#include "update.cuh"

// How many of the ascending items lie below `value`.
__device__ inline int count_below(const int* items, int count, int value) {
  int low = 0;
  while (low < count) {
    const int middle = low + (count - low) / 2;
    if (items[middle] < value) low = middle + 1;
    else count = middle;
  }
  return low;
}

// Both searches break ties by i ^ j. That order is strict and the same from both ends, and it lets
// many tied clusters pair up at once, where the lowest index would have them all choose one.

// A thread for each query's column. Row y of the grid takes every gridDim.y-th cluster.
extern "C" __global__ void search_columns(const Stored* matrix, int n, const int* live, int alive,
                                          const int* queries, int count, Nearest* partial) {
  const int64 k = global_thread();
  if (k >= count) return;
  const int j = queries[k], before = count_below(live, alive, j), step = gridDim.y;
  Nearest nearest = Nearest::none();
#pragma unroll 8
  for (int place = blockIdx.y; place < before; place += step) {
    const int i = live[place];
    nearest.offer_checked(matrix[pair_offset(n, i, j)], i ^ j);
  }
  partial[k * step + blockIdx.y] = nearest;
}

// A block for each query's row. A cost of minus infinity stands for one that is not finite.
extern "C" __global__ void search_rows(const Stored* matrix, int n, const int* live, int alive,
                                       const int* queries, const Nearest* partial, int parts,
                                       Cluster* clusters, int* neighbors, double* costs) {
  const int i = queries[blockIdx.x], step = blockDim.x;
  const int64 row = pair_offset(n, i, 0);
  Nearest nearest = Nearest::none();
  for (int part = threadIdx.x; part < parts; part += step) {
    nearest.absorb(partial[int64(blockIdx.x) * parts + part]);
  }
#pragma unroll 4
  for (int place = count_below(live, alive, i) + 1 + threadIdx.x; place < alive; place += step) {
    const int j = live[place];
    nearest.offer_checked(matrix[row + j], i ^ j);
  }
  nearest = block_min(nearest);
  if (threadIdx.x != 0) return;
  clusters[i] = {nearest.distance, nearest.index ^ i, true};
  neighbors[blockIdx.x] = nearest.index ^ i;
  costs[blockIdx.x] = nearest.distance;
}

// A cluster as this round leaves it: `kept` alone, or with the higher cluster that it takes in.
struct Side {
  int kept, gone;
  double kept_size, gone_size, height;

  __device__ static Side of(int i, const int* partners, const double* sizes, const double* heights) {
    const int gone = partners[i];
    return {i, gone, sizes[i], gone ? sizes[gone] : 0.0, gone ? heights[i] : 0.0};
  }

  // The distance to a cluster from before the round.
  __device__ double to(const Stored* matrix, int n, int other, double size) const {
    const double distance = matrix[unordered_offset(n, kept, other)];
    if (!gone) return distance;
    const double from_gone = matrix[unordered_offset(n, gone, other)];
    return update(distance, from_gone, height, kept_size, gone_size, size);
  }
};

// `partners` holds 0 for a cluster that takes in none.
extern "C" __global__ void open_pairs(const Stored* matrix, int n, const int* kept, const int* gone,
                                      int count, int* partners, double* heights) {
  const int64 k = global_thread();
  if (k >= count) return;
  partners[kept[k]] = gone[k];
  heights[kept[k]] = matrix[pair_offset(n, kept[k], gone[k])];
}

// A block for each survivor's row. A thread reads only entries between its own two sides, so the
// matrix can be updated in place.
extern "C" __global__ void update_unions(Stored* matrix, int n, const int* live, int alive,
                                         const int* kept, int count, const int* partners,
                                         const double* heights, const double* sizes) {
  const Side row = Side::of(live[blockIdx.x], partners, sizes, heights);
  const int* columns = row.gone ? live : kept;
  const int end = row.gone ? alive : count;
  const int first = count_below(columns, end, row.kept + 1);
  for (int place = first + threadIdx.x; place < end; place += blockDim.x) {
    const Side column = Side::of(columns[place], partners, sizes, heights);
    double distance = row.to(matrix, n, column.kept, column.kept_size);
    if (column.gone) {
      distance = update(distance, row.to(matrix, n, column.gone, column.gone_size), column.height,
                        column.kept_size, column.gone_size, row.kept_size + row.gone_size);
    }
    matrix[pair_offset(n, row.kept, column.kept)] = distance;
  }
}

extern "C" __global__ void close_pairs(const int* kept, const int* gone, int count, int* partners,
                                       double* sizes, Cluster* clusters) {
  const int64 k = global_thread();
  if (k >= count) return;
  partners[kept[k]] = 0;
  sizes[kept[k]] += sizes[gone[k]];
  clusters[gone[k]].alive = false;
}
