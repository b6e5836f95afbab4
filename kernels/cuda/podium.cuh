// How a search keeps near neighbours without sorting, atomics or a list in memory.
//
// The columns are dealt into 32 classes, and each class keeps its least key and the runner-up's.
// The winners are the candidates. No other column has a key below the least runner-up: the radius.
#include "reduce.cuh"

constexpr int LIST_THREADS = 128;  // in a block whose warps take one query each

template <class Key>
struct Podium {
  Key best, second;
  int column;

  __device__ static Podium none() { return {Key(infinity()), Key(infinity()), NONE}; }

  // Columns must ascend, so that the lowest wins a tie.
  __device__ void offer(Key key, int other_column) {
    second = min(second, max(best, key));
    column = key < best ? other_column : column;
    best = min(best, key);
  }
};
typedef Podium<double> Heat;  // one thread's share of a class
static_assert(sizeof(Heat) == 24, "the host allocates this much");

// Each lane joins the heats of one class, and gets the radius in `second`. How the class was
// shared out leaves no trace, so the result is the same on every card and in every run.
__device__ inline Heat join_heats(const Heat* heats, int count) {
  Heat all = Heat::none();
  for (int k = threadIdx.x % WARP; k < count; k += WARP) {
    const Heat heat = heats[k];
    all.second = min(min(all.second, heat.second), max(all.best, heat.best));
    if (heat.best < all.best || (heat.best == all.best && heat.column < all.column)) {
      all.best = heat.best;
      all.column = heat.column;
    }
  }
  all.second = Nearest{all.second, 0}.across_warp().distance;
  return all;
}

// A place in a query's sorted list. One that is not used holds NONE and the radius.
struct Place {
  int rank, id;
  double key;

  // Sorts the warp's candidates within the radius. Ties go by query ^ id, as in rounds.cu.
  __device__ static Place among_warp(int query, int id, double key, double radius) {
    __shared__ Nearest entries[LIST_THREADS];
    const bool used = id != NONE && key <= radius;
    const int lane = threadIdx.x % WARP;
    const Nearest own{used ? key : infinity(), used ? query ^ id : lane - WARP};
    entries[threadIdx.x] = own;
    __syncwarp();
    int rank = 0;
    for (int k = 0; k < WARP; k++) {
      const Nearest other = entries[threadIdx.x - lane + k];
      rank += other.distance == own.distance ? other.index < own.index : other.distance < own.distance;
    }
    return {rank, used ? id : NONE, used ? key : radius};
  }

  // The host reads the first `width` places of each query.
  __device__ void publish(int64 k, int width, int* ids, double* keys) const {
    if (rank >= width) return;
    ids[k * width + rank] = id;
    keys[k * width + rank] = key;
  }
};
