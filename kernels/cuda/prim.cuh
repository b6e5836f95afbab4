// Prim's algorithm in SciPy's order: single linkage, at one sweep a merge.
//
// A point's cluster holds its distance to the tree, and is dead once it is in the tree.
#include "crew.cuh"
#include "forest.cuh"

__device__ inline void lead_prim(Leader leader, const Forest& forest, int budget) {
  int merges = forest.status->merges;
  int newest = merges ? forest.pairs[2 * int64(merges) - 1] : 0;
  for (bool healthy = true;;) {
    if (threadIdx.x == 0) forest.clusters[newest].alive = false;
    const bool due = healthy && leader.turn < budget && merges < forest.n - 1;
    if (!leader.send(due ? Order::scan(newest) : Order::stop())) break;
    const Nearest nearest = leader.gather().of_row;
    if (threadIdx.x != 0) continue;
    healthy = !nearest.is_fault();
    if (!healthy) forest.status->report_fault(newest, nearest.index);
    forest.record(merges++, newest, nearest.index, nearest.distance);
    newest = nearest.index;
  }
  if (threadIdx.x != 0) return;
  forest.status->merges = merges;
}

// distance(i, j) is called once for each pair i < j.
template <class Distance>
__device__ void prim(Mailbox* mail, int budget, const Forest& forest, Distance distance) {
  if (blockIdx.x == 0) {
    lead_prim({mail, 0}, forest, budget);
    return;
  }
  work(mail, forest.n, [&](const Order& order, int i, Findings& found) {
    const Cluster point = forest.clusters[i];
    if (!point.alive) return;
    const double to_newest = distance(min(order.row, i), max(order.row, i));
    const bool closer = to_newest < point.distance || !is_finite(to_newest);
    if (closer) forest.clusters[i].distance = to_newest;
    found.of_row.offer_checked(closer ? to_newest : point.distance, i);
  });
}
