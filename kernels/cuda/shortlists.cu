// Each cluster's few nearest neighbours, judged in float64. A warp takes one cluster or pair.
//
// A cluster that holds none of a list's entries costs at least the list's radius. Merges of
// mutually nearest clusters keep that true, so a list usually answers for several rounds.
#include "means.cuh"
#include "podium.cuh"

constexpr int LISTED = WARP / 2;  // so that a warp holds both lists of a union

struct Shortlist {
  double radius;
  int ids[LISTED];
  int taken_in;  // a cluster whose entries have yet to join these, or NONE
};
static_assert(sizeof(Shortlist) == 80, "the host allocates this much");

__device__ inline Place relist(const Means& means, Shortlist& list, int i, int j, double radius) {
  const Place place = Place::among_warp(i, j, j == NONE ? 0.0 : means.cost(i, j), radius);
  if (place.rank < LISTED) list.ids[place.rank] = place.id;
  if (place.rank == LISTED) {
    list.radius = place.key;
    list.taken_in = NONE;
  }
  return place;
}

// Follows a search of the `live` clusters that left `each` heats for each query.
extern "C" __global__ void list_winners(MEANS_PARAMETERS, Shortlist* lists, const int* queries,
                                        int count, int width, int* ids, double* keys,
                                        const Heat* heats, int each, int classes, const int* live) {
  const int64 k = global_thread() / WARP;
  if (k >= count) return;
  const Heat heat = deal_winners(heats + k * each, each, classes);
  const int i = queries[k];
  const int j = heat.column == NONE ? NONE : live[heat.column];
  relist(MEANS, lists[i], i, j, heat.second).publish(k, width, ids, keys);
}

extern "C" __global__ void recall(MEANS_PARAMETERS, Shortlist* lists, const int* queries, int count,
                                  int width, int* ids, double* keys) {
  __shared__ int named[LIST_THREADS];
  const int64 k = global_thread() / WARP;
  if (k >= count) return;
  const int i = queries[k], lane = threadIdx.x % WARP;
  const int owner = lane < LISTED ? i : lists[i].taken_in;
  const double radius = lists[i].radius;
  int j = owner == NONE ? NONE : lists[owner].ids[lane % LISTED];
  if (j != NONE) j = MEANS.root(j);
  named[threadIdx.x] = j;
  __syncwarp();
  bool fresh = j != i;
  for (int earlier = 1; earlier <= lane; earlier++) fresh &= named[threadIdx.x - earlier] != j;
  relist(MEANS, lists[i], i, fresh ? j : NONE, radius).publish(k, width, ids, keys);
}

// Each union must be recalled before it merges again.
extern "C" __global__ void unite_pairs(MEANS_PARAMETERS, Shortlist* lists, const int* pairs,
                                       int count, double least_size) {
  const int64 k = global_thread() / WARP;
  if (k >= count) return;
  const int a = pairs[2 * k], b = pairs[2 * k + 1];
  if (threadIdx.x % WARP == 0) {
    // The Lance-Williams update grows with both costs and with the third cluster's size.
    const double between = MEANS.cost(a, b), third = rule == WARD ? least_size : 0.0;
    const double whole = terms[a].size + terms[b].size + third;
    const auto excess = [&](int i) {
      return (terms[i].size + third) / whole * max(lists[i].radius - between, 0.0);
    };
    lists[a].radius = between + excess(a) + excess(b);
    lists[a].taken_in = b;
  }
  MEANS.unite(a, b);
}
