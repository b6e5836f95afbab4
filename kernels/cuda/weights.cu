// Turn distances between weighted rows into the distances that a method starts from.
#include "common.cuh"
#include "update.cuh"

// One block a row.
extern "C" __global__ void weigh_pairs(double* matrix, const double* sizes, int n) {
  const int i = blockIdx.x;
  for (int j = i + 1 + threadIdx.x; j < n; j += blockDim.x) {
    double& distance = matrix[pair_offset(n, i, j)];
    distance = start(distance, sizes[i], sizes[j]);
  }
}
