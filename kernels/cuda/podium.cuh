// How a search keeps near neighbours without sorting, atomics or a list in memory.
//
// The columns are dealt into classes, and each class keeps its least key and the runner-up's.
// The winners are the candidates. No other column has a key below the least runner-up: the radius.
#include "reduce.cuh"

constexpr int LIST_THREADS = 128;  // in a block whose warps take one query each
constexpr int MOST_CLASSES = 128;  // about 14 winners then lie within the radius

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

// Class c is made of heats c, c + classes, and so on. How it was shared out leaves no trace, so
// the result is the same on every card and in every run.
__device__ inline Heat join_class(const Heat* heats, int count, int classes, int c) {
  Heat all = Heat::none();
  for (int k = c; k < count; k += classes) {
    const Heat heat = heats[k];
    all.second = min(min(all.second, heat.second), max(all.best, heat.best));
    if (heat.best < all.best || (heat.best == all.best && heat.column < all.column)) {
      all.best = heat.best;
      all.column = heat.column;
    }
  }
  return all;
}

// How many of the entries come before `own`, by distance and then by index.
__device__ inline int rank_among(const Nearest* entries, int count, const Nearest& own) {
  int rank = 0;
  for (int k = 0; k < count; k++) {
    const Nearest other = entries[k];
    rank += other.distance == own.distance ? other.index < own.index : other.distance < own.distance;
  }
  return rank;
}

// A warp deals out one query's least winners, one to a lane or NONE. `second` is the radius.
__device__ inline Heat deal_winners(const Heat* heats, int count, int classes) {
  __shared__ Nearest all_winners[LIST_THREADS / WARP][MOST_CLASSES];
  __shared__ Nearest all_dealt[LIST_THREADS / WARP][WARP + 1];
  Nearest *winners = all_winners[threadIdx.x / WARP], *dealt = all_dealt[threadIdx.x / WARP];
  const int lane = threadIdx.x % WARP;
  double radius = infinity();
  for (int c = lane; c < classes; c += WARP) {
    const Heat heat = join_class(heats, count, classes, c);
    winners[c] = {heat.best, heat.column};
    radius = min(radius, heat.second);
  }
  for (int k = lane; k <= WARP; k += WARP) dealt[k] = Nearest::none();
  radius = Nearest{radius, 0}.across_warp().distance;
  __syncwarp();
  for (int c = lane; c < classes; c += WARP) {
    if (winners[c].index == NONE || winners[c].distance > radius) continue;
    const int rank = rank_among(winners, classes, winners[c]);
    if (rank <= WARP) dealt[rank] = winners[c];
  }
  __syncwarp();
  return {dealt[lane].distance, min(radius, dealt[WARP].distance), dealt[lane].index};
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
    const int rank = rank_among(entries + threadIdx.x - lane, WARP, own);
    return {rank, used ? id : NONE, used ? key : radius};
  }

  // The host reads the first `width` places of each query.
  __device__ void publish(int64 k, int width, int* ids, double* keys) const {
    if (rank >= width) return;
    ids[k * width + rank] = id;
    keys[k * width + rank] = key;
  }
};
