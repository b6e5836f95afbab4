// The state that every merge loop keeps between launches.
#include "reduce.cuh"

// Aligned, so that it takes one load.
struct alignas(16) Cluster {
  double distance;  // to `neighbor`; only a lower bound while that is negative
  int neighbor;
  bool alive;

  __device__ void point_at(const Nearest& nearest) {
    distance = nearest.distance;
    neighbor = nearest.index;
  }
};
static_assert(sizeof(Cluster) == 16, "the host allocates this much");

// Starts as zeros. The host reads it after every launch.
struct Status {
  uint64 fault;   // the complement of (i << 32 | j), so that the lowest pair is the largest
  uint64 rounds;  // of heap work
  int merges;
  int chain_length, first_live;
  int lowered;

  __device__ void report_fault(int i, int j) { atomicMax(&fault, ~(uint64(i) << 32 | j)); }
};
static_assert(sizeof(Status) == 32, "the host allocates this much");

struct Forest {
  Cluster* clusters;
  double* sizes;  // total weights
  Status* status;
  int* pairs;
  double* heights;
  int n;

  __device__ void record(int merge, int x, int y, double height) const {
    pairs[2 * int64(merge)] = x;
    pairs[2 * int64(merge) + 1] = y;
    heights[merge] = height;
  }
};

// Every merge loop's kernel begins with these. It returns after about `budget` sweeps.
#define LOOP_PARAMETERS \
  Mailbox *mail, int budget, Cluster *clusters, double *sizes, Status *status, int *pairs, \
      double *heights, int n
#define FOREST Forest{clusters, sizes, status, pairs, heights, n}
