// Add a band of the condensed matrix, rows [first, last), to each row's sum for each group.
// Every sum has one writer and a fixed order, so a run repeats without atomics.
#include "common.cuh"

// Pair i < j counts for row j here. A thread takes one j, so a warp reads adjacent cells.
extern "C" __global__ void add_columns(const double* band, int n, int first, int last,
                                       const int* groups, double* sums) {
  const int64 j = first + global_thread(), origin = pair_offset(n, first, first + 1);
  if (j >= n) return;
  for (int i = first; i < last && i < j; i++) {
    sums[groups[i] * int64(n) + j] += band[pair_offset(n, i, int(j)) - origin];
  }
}

// It counts for row i in two steps. `members` lists the rows by group and is cut into pieces at
// `edges`, so that a large group spreads over many warps. A warp takes one row and one piece.
extern "C" __global__ void sum_pieces(const double* band, int n, int first, int last,
                                      const int* members, const int* edges, int pieces,
                                      double* partial) {
  const int64 task = global_thread() / WARP, origin = pair_offset(n, first, first + 1);
  if (task >= int64(last - first) * pieces) return;
  const int i = first + int(task / pieces), piece = int(task % pieces), lane = threadIdx.x % WARP;
  double sum = 0.0;
  for (int k = edges[piece] + lane; k < edges[piece + 1]; k += WARP) {
    if (members[k] > i) sum += band[pair_offset(n, i, members[k]) - origin];
  }
  for (int mask = WARP / 2; mask; mask /= 2) sum += __shfl_xor_sync(~0u, sum, mask);
  if (lane == 0) partial[task] = sum;
}

// A thread takes one row and one group, whose pieces run from `starts[group]`.
extern "C" __global__ void add_pieces(const double* partial, int n, int first, int last,
                                      const int* starts, int count, double* sums) {
  const int64 row = global_thread() / count, group = global_thread() % count;
  if (row >= last - first) return;
  double sum = 0.0;
  for (int piece = starts[group]; piece < starts[group + 1]; piece++) {
    sum += partial[row * starts[count] + piece];
  }
  sums[group * n + first + row] += sum;
}
