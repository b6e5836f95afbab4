// Observations on the device, and the distance between two of them under the generated `Fold`.
#include "common.cuh"
#include "fold.cuh"

typedef Fold::Cell Cell;

struct Points {
  const Cell* cells;  // coordinate k of point i is at k * n + i
  const double* weights;
  const double* norms;
  int n, d;

  __device__ int depth() const { return Fold::PACKED ? (d - 1) / 64 + 1 : d; }
  __device__ Cell at(int i, int k) const { return cells[int64(k) * n + i]; }
  __device__ double weight(int k) const { return Fold::WEIGHTED ? weights[k] : 1.0; }
  __device__ double norm(int i) const { return Fold::NORMED ? norms[i] : 0.0; }
};

// One pair's sums. Coordinates come two at a time, and `close` takes a last odd one out.
struct Sums {
  Fold::Sum even[Fold::SUMS] = {}, odd[Fold::SUMS] = {};

  __device__ void add_even(Cell x, Cell y, double w) { Fold::step(even, x, y, w); }
  __device__ void add_odd(Cell x, Cell y, double w) { Fold::step(Fold::PAIRED ? odd : even, x, y, w); }

  __device__ void close(const Points& points, int i, int j) {
    if (Fold::PAIRED) {
#pragma unroll
      for (int s = 0; s < Fold::SUMS; s++) even[s] += odd[s];
    }
    const int last = points.depth() - 1;
    if (last % 2 == 0) add_even(points.at(i, last), points.at(j, last), points.weight(last));
  }

  __device__ double distance(const Points& points, int i, int j) const {
    return Fold::finish(even, points.norm(i), points.norm(j), points.d);
  }
};

__device__ inline Sums pair_sums(const Points& points, int i, int j) {
  Sums sums;
#pragma unroll 4
  for (int k = 0; k + 1 < points.depth(); k += 2) {
    sums.add_even(points.at(i, k), points.at(j, k), points.weight(k));
    sums.add_odd(points.at(i, k + 1), points.at(j, k + 1), points.weight(k + 1));
  }
  sums.close(points, i, j);
  return sums;
}
