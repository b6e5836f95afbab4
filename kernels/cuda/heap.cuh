// SciPy's binary min-heap, worked by a whole block. Its layout decides ties, so every operation
// leaves the very layout that the serial one would: only the waits on memory overlap.
#include "common.cuh"

struct alignas(16) Entry {
  double value;
  int key;
};
static_assert(sizeof(Entry) == 16, "the host allocates this much");

struct Heap {
  static constexpr int KEY_BITS = 24;  // a matrix with more rows would take a petabyte

  Entry* entries;
  int* positions;  // by key
  uint64* claims;  // by position; starts as zeros
  int size;

  __device__ static int ancestor(int position, int levels) { return ((position + 1) >> levels) - 1; }

  __device__ void put(int position, const Entry& entry) const {
    entries[position] = entry;
    positions[entry.key] = position;
  }

  // The position of the lesser child, the left one on a tie; NONE for a leaf.
  __device__ int lesser_child(int64 position) const {
    const int64 left = 2 * position + 1;
    if (left + 1 >= size) return left < size ? left : NONE;
    return left + (entries[left + 1].value < entries[left].value);
  }

  // Bottom-up. The subtrees of one level are disjoint, so each takes a thread of its own.
  __device__ void build() const {
    for (int level = 31 - __clz(size); level >= 0; level--) {
      const int first = (1 << level) - 1, last = min(2 * first + 1, size / 2);
      for (int root = first + threadIdx.x; root < last; root += blockDim.x) {
        const Entry entry = entries[root];
        int position = root;
        for (int child; (child = lesser_child(position)) != NONE; position = child) {
          if (!(entries[child].value < entry.value)) break;
          put(position, entries[child]);
        }
        put(position, entry);
      }
      __syncthreads();
    }
  }

  // Fills a hole with `entry` or what lies below it. Thread r looks at node r of the subtree,
  // counted from 1, so up to nine levels cost one wait. Ends with a block barrier.
  __device__ void sift_down(int hole, const Entry& entry) const {
    constexpr int MAX_SPAN = 512;
    __shared__ int next[MAX_SPAN];
    const int span = min(MAX_SPAN, 1 << (31 - __clz(blockDim.x))), mine = threadIdx.x;
    const auto position_of = [&](int node) { return (int64(hole) << (31 - __clz(node))) + node - 1; };
    for (bool placed = false; !placed;) {
      Entry rising = entry;
      if (mine > 0 && mine < span) {
        const int child = lesser_child(position_of(mine));
        if (child != NONE) rising = entries[child];
        next[mine] = rising.value < entry.value ? 2 * mine + (child % 2 == 0) : 0;
      }
      __syncthreads();
      int node = 1;
      bool on_path = false;
      for (; node < span && next[node]; node = next[node]) on_path |= node == mine;
      if (on_path) put(position_of(mine), rising);
      hole = position_of(node);
      placed = node < span;
      if (placed && mine == 0) put(hole, entry);
      __syncthreads();
    }
  }

  // How many levels a value rises. Ancestors are sorted, so several can be counted at once.
  __device__ int rise(int position, double value) const {
    constexpr int BATCH = 6;
    for (int levels = 0;; position = ancestor(position, BATCH), levels += BATCH) {
      int passed = 0;
#pragma unroll
      for (int up = 1; up <= BATCH; up++) {
        const int above = ancestor(position, up);
        passed += (entries[max(above, 0)].value > value) & (above >= 0);
      }
      if (passed < BATCH) return levels + passed;
    }
  }

  // Each thread brings a key and its lower value, or NONE. The result is that of sifting them up
  // one by one in ascending key order. Ends with a block barrier.
  //
  // In a round, each claims the positions that it would rewrite, and the lowest key wins each.
  // One that wins them all may go now: the value at a position only ever falls, so those that
  // wait can only come to rewrite positions that they or still lower keys have claimed.
  __device__ void lower(const Entry& entry, uint64& round) const {
    for (bool waiting = entry.key != NONE; __syncthreads_or(waiting);) {
      // A later round outbids all earlier ones, so claims are never cleared.
      const uint64 bid = ++round << KEY_BITS | ((1 << KEY_BITS) - 1 - entry.key);
      const int position = waiting ? positions[entry.key] : 0;
      const int levels = waiting ? rise(position, entry.value) : -1;
      for (int up = 0; up <= levels; up++) atomicMax(&claims[ancestor(position, up)], bid);
      __syncthreads();
      bool won = waiting;
#pragma unroll 4
      for (int up = 0; up <= levels; up++) won &= claims[ancestor(position, up)] == bid;
      if (!won) continue;
      for (int up = 0; up < levels; up++) put(ancestor(position, up), entries[ancestor(position, up + 1)]);
      put(ancestor(position, levels), entry);
      waiting = false;
    }
  }
};
