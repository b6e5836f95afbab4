// A persistent cooperative grid: block 0 leads, and the other blocks sweep the clusters for it.
//
// A sweep costs one grid barrier, split in two: the leader releases an order, and each worker
// releases its findings. Between the findings and the next order the leader has all memory to
// itself, so its serial steps need no further barrier. The chain of release, acquire and block
// barriers also makes ordinary loads see other blocks' stores. Nothing that changes during a
// launch may be declared __restrict__, which would allow loads that bypass this.
#include "reduce.cuh"

#ifdef __CUDACC__
__device__ inline void store_release(unsigned* flag, unsigned value) {
  asm volatile("st.release.gpu.u32 [%0], %1;" : : "l"(flag), "r"(value) : "memory");
}

__device__ inline unsigned load_acquire(const unsigned* flag) {
  unsigned value;
  asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(value) : "l"(flag) : "memory");
  return value;
}
#endif

// Merge x into y, and find the nearest neighbours of `row` and of y. Any of the three may be NONE.
struct Order {
  int row, x, y;
  double x_size, y_size, height;

  __device__ static Order scan(int row, int y = NONE) { return {row, NONE, y, 0.0, 0.0, 0.0}; }
  __device__ static Order stop() { return scan(NONE); }
  __device__ bool merges() const { return x != NONE; }
  __device__ bool stops() const { return row == NONE && y == NONE; }
};

// The nearest neighbours of an order's y and of its row.
struct Findings {
  Nearest of_y, of_row;

  __device__ static Findings none() { return {Nearest::none(), Nearest::none()}; }

  __device__ void absorb(const Findings& other) {
    of_y.absorb(other.of_y);
    of_row.absorb(other.of_row);
  }

  __device__ Findings across_warp() const { return {of_y.across_warp(), of_row.across_warp()}; }
};

// One for each block, on a cache line of its own, and zeroed before every launch.
struct alignas(128) Mailbox {
  unsigned turn;
  Order order;
  Findings findings;

  __device__ void await(unsigned expected) const {
    while (load_acquire(&turn) != expected) {
    }
  }
};
static_assert(sizeof(Mailbox) == 128, "the host allocates this much");

// The whole of block 0 calls each method.
struct Leader {
  Mailbox* mail;
  unsigned turn;

  // Sends thread 0's order and returns whether a sweep follows. Workers see what thread 0 has
  // stored, and what the others stored before their last block barrier.
  __device__ bool send(const Order& order) {
    turn++;
    if (threadIdx.x == 0) {
      mail[0].order = order;
      store_release(&mail[0].turn, turn);
    }
    return __syncthreads_or(threadIdx.x == 0 && !order.stops());
  }

  // Waits for the sweep to end. The result is in thread 0.
  __device__ Findings gather() const {
    Findings found = Findings::none();
    for (int worker = 1 + threadIdx.x; worker < gridDim.x; worker += blockDim.x) {
      mail[worker].await(turn);
      found.absorb(mail[worker].findings);
    }
    return block_min(found);
  }
};

// Calls visit(order, i, findings) for every i < n on every order, until told to stop.
template <class Visit>
__device__ void work(Mailbox* mail, int n, Visit visit) {
  const unsigned workers = gridDim.x - 1;
  // Warps are dealt out in turn, so that every block gets its share of the strided reads.
  const unsigned first = (threadIdx.x / WARP * workers + blockIdx.x - 1) * WARP + threadIdx.x % WARP;
  for (unsigned turn = 1;; turn++) {
    Order order = Order::stop();
    if (threadIdx.x == 0) {
      mail[0].await(turn);
      order = mail[0].order;
    }
    order = broadcast(order);
    if (order.stops()) return;
    Findings found = Findings::none();
    for (unsigned i = first; i < n; i += workers * blockDim.x) visit(order, int(i), found);
    found = block_min(found);
    if (threadIdx.x == 0) {
      mail[blockIdx.x].findings = found;
      store_release(&mail[blockIdx.x].turn, turn);
    }
  }
}
