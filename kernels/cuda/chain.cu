// The nearest-neighbour chain in SciPy's order: complete, average, weighted and Ward linkage.
//
// Each cluster caches its nearest neighbour, so most steps of the chain need no sweep.
#include "merge.cuh"

// Rounding can take an update below both its inputs, so every cache meets every new distance.
__device__ inline void refresh(Cluster& stored, const Cluster& old, const Order& order,
                               double distance) {
  if (distance < old.distance || (distance == old.distance && order.y <= old.neighbor)) {
    stored.point_at({distance, order.y});
  } else if (old.neighbor == order.x || old.neighbor == order.y) {
    stored.neighbor = NONE;
  }
}

// Lives in the leader's thread 0.
struct Chain {
  Forest forest;
  const Stored* matrix;
  int* links;
  int length, first_live, merges;

  __device__ bool is_dead(int i) const { return !forest.clusters[i].alive; }

  // Rounding can put a cluster on the chain twice, and SciPy then merges it when it is dead.
  // Dropping such entries changes nothing wherever SciPy's tree is valid.
  __device__ int settled_top() {
    while (length > 0 && is_dead(links[length - 1])) length--;
    if (length == 0) {
      while (is_dead(first_live)) first_live++;
      links[length++] = first_live;
    }
    const int top = links[length - 1];
    while (length > 1 && (links[length - 2] == top || is_dead(links[length - 2]))) {
      links[--length - 1] = top;
    }
    return top;
  }

  // Walks on as far as the caches reach.
  __device__ Order next_order() {
    int top = settled_top();
    int previous = length > 1 ? links[length - 2] : NONE;
    double back = length > 1 ? double(matrix[unordered_offset(forest.n, top, previous)]) : infinity();
    for (;;) {
      const Cluster cluster = forest.clusters[top];
      // The previous link wins a tie. A stale cache's bound is enough to show that it does.
      if (back <= cluster.distance) return merge(min(top, previous), max(top, previous), back);
      if (cluster.neighbor == NONE) return Order::scan(top);
      if (length == forest.n) {
        links[0] = top;
        length = 1;
      }
      previous = top;
      top = links[length++] = cluster.neighbor;
      back = cluster.distance;
    }
  }

  // The link that is uncovered has just lost its neighbour, so the same sweep finds it another.
  __device__ Order merge(int x, int y, double height) {
    Order order = start_merge(forest, merges++, x, y, height);
    length -= 2;
    const int top = settled_top();
    if (top != y) order.row = top;
    return order;
  }

  // Returns whether all is well.
  __device__ bool take(const Order& order, const Findings& found) const {
    if (order.row != NONE) forest.clusters[order.row].point_at(found.of_row);
    if (order.merges()) forest.clusters[order.y].point_at(found.of_y);
    if (found.of_y.is_fault()) forest.status->report_fault(order.y, found.of_y.index);
    return !found.of_y.is_fault();
  }
};

__device__ inline void lead(Leader leader, Chain chain, int budget) {
  for (bool healthy = true;;) {
    const bool due = healthy && leader.turn < budget && chain.merges < chain.forest.n - 1;
    const Order order = threadIdx.x == 0 && due ? chain.next_order() : Order::stop();
    if (!leader.send(order)) break;
    const Findings found = leader.gather();
    if (threadIdx.x == 0) healthy = chain.take(order, found);
  }
  if (threadIdx.x != 0) return;
  Status& status = *chain.forest.status;
  status.merges = chain.merges;
  status.chain_length = chain.length;
  status.first_live = chain.first_live;
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS, 1)
    chain_merges(LOOP_PARAMETERS, Stored* matrix, int* links) {
  if (blockIdx.x == 0) {
    lead({mail, 0},
         {FOREST, matrix, links, status->chain_length, status->first_live, status->merges}, budget);
    return;
  }
  work(mail, n, [&](const Order& order, int i, Findings& found) {
    visit_cluster<ALL_INDICES>(FOREST, matrix, order, i, found, [&](const Cluster& old, double distance) {
      refresh(clusters[i], old, order, distance);
    });
  });
}
