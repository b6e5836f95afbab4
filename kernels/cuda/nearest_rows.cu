// Shortlists from rows of distances that another kernel has stored, one row of n for each query.
#include "podium.cuh"

// Row y of the grid takes query y. A distance that is not finite wins, as minus infinity.
extern "C" __global__ void scan_rows(const double* rows, int n, const int* queries,
                                     const int* labels, Heat* heats) {
  const double* row = rows + int64(blockIdx.y) * n;
  const int own = labels[queries[blockIdx.y]];
  Heat heat = Heat::none();
  for (int64 j = global_thread(); j < n; j += global_threads()) {
    if (labels[j] != own) heat.offer(is_finite(row[j]) ? row[j] : -infinity(), int(j));
  }
  heats[blockIdx.y * global_threads() + global_thread()] = heat;
}

extern "C" __global__ void list_rows(const int* queries, int count, int width, int* ids,
                                     double* keys, const Heat* heats, int each) {
  const int64 k = global_thread() / WARP;
  if (k >= count) return;
  const Heat heat = deal_winners(heats + k * each, each, min(each, MOST_CLASSES));
  Place::among_warp(queries[k], heat.column, heat.best, heat.second).publish(k, width, ids, keys);
}
