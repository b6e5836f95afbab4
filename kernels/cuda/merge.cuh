// One sweep over the condensed matrix: a Lance-Williams update, fused with two searches.
#include "crew.cuh"
#include "forest.cuh"
#include "stored.cuh"
#include "update.cuh"

enum Search { ALL_INDICES, HIGHER_INDICES };

// Cluster i's part of a sweep. The union takes index y, and dead clusters cost no matrix access.
// After an update, refresh(cluster, distance) mends what i knows of its nearest neighbour.
template <Search SEARCH, class Refresh>
__device__ void visit_cluster(const Forest& forest, Stored* matrix, const Order& order, int i,
                              Findings& found, Refresh refresh) {
  const Cluster cluster = forest.clusters[i];
  const double size = forest.sizes[i];
  if (!cluster.alive || (order.merges() && i == order.y)) return;
  const auto searches = [](int from, int to) { return SEARCH == ALL_INDICES ? to != from : to > from; };

  // All three loads are under way before the first is used.
  const bool scans = order.row != NONE && searches(order.row, i);
  const double to_row = scans ? double(matrix[unordered_offset(forest.n, order.row, i)]) : 0.0;
  if (order.merges()) {
    Stored& to_y = matrix[unordered_offset(forest.n, order.y, i)];
    const double to_x = matrix[unordered_offset(forest.n, order.x, i)];
    const Stored rounded = update(to_x, to_y, order.height, order.x_size, order.y_size, size);
    const double distance = to_y = rounded;
    if (searches(order.y, i) || !is_finite(distance)) found.of_y.offer_checked(distance, i);
    // Only this thread has the scanned row's new distance to y.
    if (i == order.row && searches(i, order.y)) found.of_row.offer(distance, order.y);
    refresh(cluster, distance);
  } else if (order.y != NONE && searches(order.y, i)) {
    found.of_y.offer(matrix[unordered_offset(forest.n, order.y, i)], i);
  }
  if (scans) found.of_row.offer(to_row, i);
}

// Notes the merge of x < y, and returns the order that carries it out.
__device__ inline Order start_merge(const Forest& forest, int merge, int x, int y, double height) {
  const double x_size = forest.sizes[x], y_size = forest.sizes[y];
  forest.record(merge, x, y, height);
  forest.clusters[x].alive = false;
  forest.sizes[y] = x_size + y_size;
  return {NONE, x, y, x_size, y_size, height};
}
