// The clusters before the first merge.
#include "forest.cuh"
#include "stored.cuh"

extern "C" __global__ void start_alone(Cluster* clusters, int n) {
  const int64 i = global_thread();
  if (i < n) clusters[i] = {infinity(), NONE, true};
}

// One block a row. This pass reads every distance, so it is the one that checks them.
extern "C" __global__ void nearest_above(Cluster* clusters, int n, const Stored* matrix,
                                         Status* status) {
  const int i = blockIdx.x;
  const int64 row = pair_offset(n, i, 0);
  Nearest nearest = Nearest::none();
#pragma unroll 4
  for (int j = i + 1 + threadIdx.x; j < n; j += blockDim.x) nearest.offer_checked(matrix[row + j], j);
  nearest = block_min(nearest);
  if (threadIdx.x != 0) return;
  clusters[i] = {nearest.distance, nearest.index, true};
  if (nearest.is_fault()) status->report_fault(i, nearest.index);
}

// Follows nearest_above. One thread a column, so that a warp reads along the rows.
extern "C" __global__ void nearest_below(Cluster* clusters, int n, const Stored* matrix) {
  const int64 j = global_thread();
  if (j >= n) return;
  Nearest nearest{clusters[j].distance, clusters[j].neighbor};
#pragma unroll 16
  for (int i = 0; i < j; i++) nearest.offer(matrix[pair_offset(n, i, j)], i);
  clusters[j].point_at(nearest);
}
