// Muellner's generic algorithm in SciPy's order: centroid and median linkage.
//
// Each cluster but the last holds a bound on the distance to its nearest higher index. Where the
// bound is not the current distance to the neighbour, the neighbour is stored complemented.
//
// SciPy rescans a row when such a bound reaches the top. In many dimensions one growing cluster
// is the neighbour of most others and stays so. A second bound, on the distances to all but the
// neighbour, then gives the rescan's result without a sweep.
#include "heap.cuh"
#include "merge.cuh"

struct Bounds {
  double* others;  // by cluster: the second bound
  int* lowered;    // the clusters whose first bound fell in this sweep
};

__device__ inline void refresh(const Forest& forest, const Bounds& bounds, int i, const Cluster& old,
                               double old_others, const Order& order, double distance) {
  if (i > order.y) return;
  const int neighbor = old.neighbor < 0 ? ~old.neighbor : old.neighbor;
  const bool follows = neighbor == order.x || neighbor == order.y;
  if (distance < old.distance) {
    forest.clusters[i].point_at({distance, order.y});
    bounds.lowered[atomicAdd(&forest.status->lowered, 1)] = i;
    if (!follows) bounds.others[i] = old.distance;
  } else if (follows) {
    forest.clusters[i].neighbor = distance == old.distance ? order.y : ~order.y;
  } else if (distance < old_others) {
    bounds.others[i] = distance;
  }
}

// All the leader's threads hold the same values and take the same branches; thread 0 stores.
// Each step starts after a block barrier, and has one between its loads and its first store.
struct Generic {
  Leader leader;
  Forest forest;
  Heap heap;
  Bounds bounds;
  const Stored* matrix;
  uint64 rounds;
  // Every sweep also scans the row that is likely to reach the top next.
  int scanned_row;
  Nearest scanned;

  __device__ int merges() const { return forest.n - 1 - heap.size; }

  __device__ int runner_up() const {
    const int position = heap.lesser_child(0);
    return position == NONE ? NONE : heap.entries[position].key;
  }

  __device__ Nearest scan(int x) {
    scanned_row = runner_up();
    leader.send(Order::scan(scanned_row, x));
    const Findings found = broadcast(leader.gather());
    scanned = found.of_row;
    return found.of_y;
  }

  __device__ void rescan(int x, int neighbor) {
    Nearest nearest{matrix[pair_offset(forest.n, x, neighbor)], neighbor};
    const bool leads = nearest.distance < bounds.others[x];
    if (!leads) nearest = x == scanned_row ? scanned : scan(x);
    __syncthreads();
    if (threadIdx.x == 0) {
      forest.clusters[x].point_at(nearest);
      if (!leads) bounds.others[x] = nearest.distance;
    }
    heap.sift_down(0, {nearest.distance, x});
    rounds++;
  }

  // Returns whether all is well.
  __device__ bool merge(int x, int y, double height) {
    const double y_bound = forest.clusters[y].distance;
    const Entry last = heap.entries[heap.size - 1];
    scanned_row = runner_up();
    if (scanned_row == y) scanned_row = NONE;
    __syncthreads();

    Order order = threadIdx.x == 0 ? start_merge(forest, merges(), x, y, height) : Order::stop();
    order.row = scanned_row;
    leader.send(order);
    heap.size--;
    heap.sift_down(0, last);  // while the workers sweep, as they never touch the heap
    const Findings found = broadcast(leader.gather());

    scanned = found.of_row;
    if (found.of_y.is_fault()) {
      if (threadIdx.x == 0) forest.status->report_fault(y, found.of_y.index);
      return false;
    }
    repair_heap(y, y_bound, found.of_y);
    return true;
  }

  // In SciPy's order: the lowered bounds by ascending index, then y, which is above them all.
  // The last cluster is not in the heap; its bound stays infinite, so it never moves.
  __device__ void repair_heap(int y, double y_bound, const Nearest& nearest) {
    const int count = forest.status->lowered, mine = threadIdx.x;
    if (count < blockDim.x) {
      const int key = mine < count ? bounds.lowered[mine] : NONE;
      const bool falls = mine == count && nearest.distance < y_bound;
      heap.lower(falls ? Entry{nearest.distance, y} : bound_of(key), rounds);
    } else {
      // Too many for one go. The list is in no order, so they are looked for along the indices.
      for (int i = mine; i - mine <= y; i += blockDim.x) {
        const bool falls = i == y && nearest.distance < y_bound;
        heap.lower(falls ? Entry{nearest.distance, y} : bound_of(i < y && lags(i) ? i : NONE), rounds);
      }
    }
    if (mine == 0) {
      forest.status->lowered = 0;
      forest.clusters[y].point_at(nearest);
      bounds.others[y] = nearest.distance;
    }
    __syncthreads();
    if (nearest.distance > y_bound) heap.sift_down(heap.positions[y], {nearest.distance, y});
  }

  __device__ Entry bound_of(int key) const {
    return {key == NONE ? 0.0 : forest.clusters[key].distance, key};
  }

  // Whether the heap has yet to hear of a lower bound.
  __device__ bool lags(int i) const {
    const Cluster cluster = forest.clusters[i];
    return cluster.alive && cluster.distance < heap.entries[heap.positions[i]].value;
  }

  __device__ void run(int budget) {
    // A round of heap work takes nearly as long as a sweep, so it is charged as one.
    const uint64 limit = rounds + budget;
    for (bool healthy = true; healthy && heap.size > 0 && rounds + leader.turn < limit;) {
      const int x = heap.entries[0].key;
      const Cluster top = forest.clusters[x];
      if (top.neighbor < 0) {
        rescan(x, ~top.neighbor);
      } else {
        healthy = merge(x, top.neighbor, top.distance);
      }
    }
    leader.send(Order::stop());
    if (threadIdx.x != 0) return;
    forest.status->merges = merges();
    forest.status->rounds = rounds;
  }
};

// One block.
extern "C" __global__ void __launch_bounds__(MAX_THREADS, 1)
    build_heap(const Cluster* clusters, int n, Entry* entries, int* positions, double* others) {
  const Heap heap{entries, positions, nullptr, n - 1};
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    others[i] = clusters[i].distance;
    if (i < heap.size) heap.put(i, {others[i], i});
  }
  __syncthreads();
  heap.build();
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS, 1)
    generic_merges(LOOP_PARAMETERS, Stored* matrix, Entry* entries, int* positions, double* others,
                   uint64* claims, int* lowered) {
  const Bounds bounds{others, lowered};
  if (blockIdx.x == 0) {
    const Heap heap{entries, positions, claims, n - 1 - status->merges};
    Generic{{mail, 0}, FOREST, heap, bounds, matrix, status->rounds, NONE, {}}.run(budget);
    return;
  }
  work(mail, n, [&](const Order& order, int i, Findings& found) {
    const double old_others = others[i];
    visit_cluster<HIGHER_INDICES>(
        FOREST, matrix, order, i, found, [&](const Cluster& old, double distance) {
          refresh(FOREST, bounds, i, old, old_others, order, distance);
        });
  });
}
