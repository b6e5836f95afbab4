// The (distance, index) min-reduction.
#include "common.cuh"

__device__ inline unsigned warp_min(unsigned value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_min_sync(~0u, value);
#else
#pragma unroll
  for (int mask = WARP / 2; mask; mask /= 2) value = min(value, __shfl_xor_sync(~0u, value, mask));
  return value;
#endif
}

// Integers that sort as the doubles do, negative ones included. Both zeros get the same.
__device__ inline uint64 rank_of(double value) {
  const int64 bits = __double_as_longlong(value);
  return bits < 0 ? 0 - uint64(bits) : bits | 1ULL << 63;
}

__device__ inline double value_of(uint64 rank) {
  return __longlong_as_double(rank >> 63 ? rank ^ 1ULL << 63 : 0 - rank);
}

// The least distance on offer, and the lowest index among equals.
struct Nearest {
  double distance;
  int index;

  __device__ static Nearest none() { return {infinity(), NONE}; }

  __device__ void offer(double other_distance, int other_index) {
    if (other_distance < distance || (other_distance == distance && other_index < index)) {
      distance = other_distance;
      index = other_index;
    }
  }

  // A NaN or an infinity becomes minus infinity: it wins, so the reduction reports it for free.
  __device__ void offer_checked(double other_distance, int other_index) {
    offer(is_finite(other_distance) ? other_distance : -infinity(), other_index);
  }

  __device__ bool is_fault() const { return distance == -infinity(); }

  __device__ void absorb(const Nearest& other) { offer(other.distance, other.index); }

  // Word by word in integers: three instructions on recent cards, and none of them in float64.
  __device__ Nearest across_warp() const {
    const uint64 rank = rank_of(distance);
    const unsigned high = warp_min(rank >> 32);
    const unsigned low = warp_min(rank >> 32 == high ? unsigned(rank) : ~0u);
    const uint64 least = uint64(high) << 32 | low;
    return {value_of(least), int(warp_min(rank == least ? index : NONE))};
  }
};

// The result is in thread 0. Holds one block barrier; another must come between two calls.
template <class T>
__device__ T block_min(T value) {
  __shared__ T partial[MAX_THREADS / WARP];
  value = value.across_warp();
  if (threadIdx.x % WARP == 0) partial[threadIdx.x / WARP] = value;
  __syncthreads();
  if (threadIdx.x >= WARP) return value;
  value = T::none();
  if (threadIdx.x < blockDim.x / WARP) value = partial[threadIdx.x];
  return value.across_warp();
}

// Thread 0's value, for the whole block. Another block barrier must come between two calls.
template <class T>
__device__ T broadcast(const T& value) {
  __shared__ T shared_value;
  if (threadIdx.x == 0) shared_value = value;
  __syncthreads();
  return shared_value;
}
