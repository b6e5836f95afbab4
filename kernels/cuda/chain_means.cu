// The nearest-neighbour chain on means, in float64: at most three sweeps a merge on any data.
//
// Cluster k here stands for `live[k]`. While it is on the chain, it points at the link before it,
// and the first link points at itself.
#include "crew.cuh"
#include "forest.cuh"
#include "means.cuh"

// Lives in the leader's thread 0.
struct Links {
  Forest forest;
  int top, first_live, merges;

  __device__ int settled_top() {
    if (top != NONE) return top;
    while (!forest.clusters[first_live].alive) first_live++;
    forest.clusters[first_live].point_at({infinity(), first_live});
    return top = first_live;
  }

  // Returns whether the last two links merged.
  __device__ bool take(const Nearest& nearest, const int* live) {
    Cluster* clusters = forest.clusters;
    const Cluster link = clusters[top];
    // Only rounding can make an earlier link the nearest, and then the previous one is as near.
    if (nearest.distance < link.distance && clusters[nearest.index].neighbor == NONE) {
      clusters[nearest.index].point_at({nearest.distance, top});
      top = nearest.index;
      return false;
    }
    const int kept = link.neighbor, before = clusters[kept].neighbor;
    forest.record(merges++, live[kept], live[top], link.distance);
    clusters[top].alive = false;
    clusters[kept].neighbor = NONE;
    top = before == kept ? NONE : before;
    return true;
  }
};

__device__ inline void lead(Leader leader, Links links, const Means& means, const int* live,
                            int budget) {
  for (;;) {
    const bool due = threadIdx.x == 0 && leader.turn < budget && links.merges < links.forest.n - 1;
    if (!leader.send(due ? Order::scan(links.settled_top()) : Order::stop())) break;
    const Nearest nearest = leader.gather().of_row;
    const bool merged = threadIdx.x == 0 && links.take(nearest, live);
    if (!__syncthreads_or(merged)) continue;
    if (threadIdx.x < WARP) {
      const int* pair = links.forest.pairs + 2 * int64(__shfl_sync(~0u, links.merges, 0) - 1);
      means.unite(pair[0], pair[1]);
    }
    __syncthreads();
  }
  if (threadIdx.x != 0) return;
  Status& status = *links.forest.status;
  status.merges = links.merges;
  status.chain_length = links.top + 1;  // a chain that is linked needs only its top
  status.first_live = links.first_live;
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS / 2, 1)
    chain_merges(LOOP_PARAMETERS, MEANS_PARAMETERS, const int* live) {
  if (blockIdx.x == 0) {
    const Links links{FOREST, status->chain_length - 1, status->first_live, status->merges};
    lead({mail, 0}, links, MEANS, live, budget);
    return;
  }
  work(mail, n, [&](const Order& order, int k, Findings& found) {
    if (k == order.row || !clusters[k].alive) return;
    found.of_row.offer(MEANS.cost(live[order.row], live[k]), k);
  });
}
