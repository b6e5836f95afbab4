// Muellner's generic algorithm in SciPy's order: centroid and median linkage.
//
// Each cluster but the last holds a bound on the distance to its nearest higher index. Where the
// bound is not the current distance to the neighbour, the neighbour is stored complemented.
#include "heap.cuh"
#include "merge.cuh"

__device__ inline void refresh(const Forest& forest, Lowering* lowered, int i, const Cluster& old,
                               const Order& order, double distance) {
  if (i > order.y) return;
  const int neighbor = old.neighbor < 0 ? ~old.neighbor : old.neighbor;
  if (distance < old.distance) {
    forest.clusters[i].point_at({distance, order.y});
    lowered[atomicAdd(&forest.status->lowered, 1)].key = i;
  } else if (neighbor == order.x || neighbor == order.y) {
    forest.clusters[i].neighbor = distance == old.distance ? order.y : ~order.y;
  }
}

// All the leader's threads hold the same values and take the same branches; thread 0 stores.
// Each step starts after a block barrier, and has one between its loads and its first store.
struct Generic {
  Leader leader;
  Forest forest;
  Heap heap;
  Lowering* lowered;
  uint64 rounds;
  // A merge's sweep also scans the row that is likely to reach the top next.
  int scanned_row;
  Nearest scanned;

  __device__ int merges() const { return forest.n - 1 - heap.size; }

  __device__ void rescan(int x) {
    if (x != scanned_row) {
      leader.send(Order::scan(x));
      scanned = broadcast(leader.gather().scanned);
    }
    scanned_row = NONE;
    __syncthreads();
    if (threadIdx.x == 0) forest.clusters[x].point_at(scanned);
    heap.sift_down(0, {scanned.distance, x});
  }

  // Returns whether all is well.
  __device__ bool merge(int x, int y, double height) {
    const double y_bound = forest.clusters[y].distance;
    const Entry last = heap.entries[heap.size - 1];
    const int runner_up = heap.lesser_child(0);
    scanned_row = runner_up == NONE ? NONE : heap.entries[runner_up].key;
    if (scanned_row == y) scanned_row = NONE;

    Order order = threadIdx.x == 0 ? start_merge(forest, merges(), x, y, height) : Order::stop();
    order.row = scanned_row;
    __syncthreads();
    leader.send(order);
    heap.size--;
    heap.sift_down(0, last);  // while the workers sweep, as they never touch the heap
    const Findings found = broadcast(leader.gather());

    scanned = found.scanned;
    if (found.merged.is_fault()) {
      if (threadIdx.x == 0) forest.status->report_fault(y, found.merged.index);
      return false;
    }
    repair_heap(y, y_bound, found.merged);
    return true;
  }

  __device__ void repair_heap(int y, double y_bound, const Nearest& nearest) {
    const bool in_heap = y < forest.n - 1, falls = in_heap && nearest.distance < y_bound;
    const int count = forest.status->lowered;
    __syncthreads();
    if (threadIdx.x == 0) {
      forest.status->lowered = 0;
      forest.clusters[y].point_at(nearest);
      lowered[count].key = y;  // the highest key, so its turn comes last, as in SciPy
    }
    __syncthreads();
    heap.lower(lowered, count + falls, forest.clusters, rounds);
    if (in_heap && !falls) heap.sift_down(heap.positions[y], {nearest.distance, y});
  }

  __device__ void run(int budget) {
    // A round of heap repair takes about as long as a sweep, so it is charged as one.
    const uint64 limit = rounds + budget;
    for (bool healthy = true; healthy && heap.size > 0 && rounds + leader.turn < limit;) {
      const int x = heap.entries[0].key;
      const Cluster top = forest.clusters[x];
      if (top.neighbor < 0) {
        rescan(x);
      } else {
        healthy = merge(x, top.neighbor, top.distance);
      }
    }
    leader.send(Order::stop());
    if (threadIdx.x != 0) return;
    forest.status->merges = merges();
    forest.status->sweeps = leader.turn - 1;
    forest.status->rounds = rounds;
  }
};

// One block.
extern "C" __global__ void __launch_bounds__(MAX_THREADS, 1)
    build_heap(const Cluster* clusters, int n, Entry* entries, int* positions) {
  const Heap heap{entries, positions, nullptr, n - 1};
  for (int i = threadIdx.x; i < heap.size; i += blockDim.x) heap.put(i, {clusters[i].distance, i});
  __syncthreads();
  heap.build();
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS, 1)
    generic_merges(LOOP_PARAMETERS, double* matrix, Entry* entries, int* positions, uint64* claims,
                   Lowering* lowered) {
  if (blockIdx.x == 0) {
    const Heap heap{entries, positions, claims, n - 1 - status->merges};
    Generic{{mail, 0}, FOREST, heap, lowered, status->rounds, NONE, Nearest::none()}.run(budget);
    return;
  }
  work(mail, n, [&](const Order& order, int i, Findings& found) {
    visit_cluster<HIGHER_INDICES>(FOREST, matrix, order, i, found, [&](const Cluster& old, double distance) {
      refresh(FOREST, lowered, i, old, order, distance);
    });
  });
}
