// Turn distances between weighted rows into the distances that a method starts from.
#include "stored.cuh"
#include "update.cuh"

// One block a row.
extern "C" __global__ void weigh_pairs(Stored* matrix, const double* sizes, int n) {
  const int i = blockIdx.x;
  for (int j = i + 1 + threadIdx.x; j < n; j += blockDim.x) {
    Stored& distance = matrix[pair_offset(n, i, j)];
    distance = start(distance, sizes[i], sizes[j]);
  }
}
