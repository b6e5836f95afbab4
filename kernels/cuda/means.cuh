// Clusters as mean vectors, with the cost and the union that kernels/cpu/means/clusters.py defines.
#include "common.cuh"

enum Rule { WARD, AVERAGE };  // numbered as on the host; under any other, nothing is united

struct Terms {
  double size, give, spread;
};

// Every float64 cost goes through these two, in the order of the coordinates, so all kernels get
// the same bits for a pair, from either end.
__device__ inline double add_square(double sum, double x, double y) { return fma(x - y, x - y, sum); }

__device__ inline double cost_of(double squares, double gives, double spreads) {
  return squares / gives + spreads;
}

struct Means {
  double* cells;  // coordinate k of cluster i is at i * d + k
  Terms* terms;
  int* parents;  // a union-find forest whose roots are the live clusters
  int d, rule;

  __device__ double* row(int i) const { return cells + int64(i) * d; }

  __device__ int root(int i) const {
    while (parents[i] != i) i = parents[i];
    return i;
  }

  __device__ double squared_gap(int i, int j) const {
    const double *x = row(i), *y = row(j);
    double squares = 0.0;
#pragma unroll 4
    for (int k = 0; k < d; k++) squares = add_square(squares, x[k], y[k]);
    return squares;
  }

  __device__ double cost(int i, int j) const {
    return cost_of(squared_gap(i, j), terms[i].give + terms[j].give, terms[i].spread + terms[j].spread);
  }

  // A whole warp makes the call. Cluster a takes in b.
  __device__ void unite(int a, int b) const {
    const int lane = threadIdx.x % WARP;
    const Terms of_a = terms[a], of_b = terms[b];
    const double size = of_a.size + of_b.size, share_a = of_a.size / size, share_b = of_b.size / size;
    const double between = rule == AVERAGE ? share_a * share_b * squared_gap(a, b) : 0.0;
    __syncwarp();
    // Stepping from the heavier mean keeps a light, distant cluster from costing it any digits.
    const double *heavy = row(share_a >= share_b ? a : b), *light = row(share_a >= share_b ? b : a);
    const double share = min(share_a, share_b);
    for (int k = lane; k < d; k += WARP) row(a)[k] = heavy[k] + share * (light[k] - heavy[k]);
    if (lane != 0) return;
    const double spread = share_a * of_a.spread + share_b * of_b.spread + between;
    terms[a] = {size, rule == WARD ? 0.5 / size : of_a.give, spread};
    parents[b] = a;
  }
};

#define MEANS_PARAMETERS double *cells, Terms *terms, int *parents, int d, int rule
#define MEANS Means{cells, terms, parents, d, rule}
