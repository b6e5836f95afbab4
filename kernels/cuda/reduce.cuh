// The (distance, index) min-reduction.
#include "common.cuh"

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

  __device__ Nearest from_lane_xor(int mask) const {
    return {__shfl_xor_sync(~0u, distance, mask), __shfl_xor_sync(~0u, index, mask)};
  }
};

template <class T>
__device__ T warp_min(T value) {
#pragma unroll
  for (int mask = WARP / 2; mask; mask /= 2) value.absorb(value.from_lane_xor(mask));
  return value;
}

// The result is in thread 0. Holds one block barrier; another must come between two calls.
template <class T>
__device__ T block_min(T value) {
  __shared__ T of_warp[MAX_THREADS / WARP];
  value = warp_min(value);
  if (threadIdx.x % WARP == 0) of_warp[threadIdx.x / WARP] = value;
  __syncthreads();
  if (threadIdx.x >= WARP) return value;
  return warp_min(threadIdx.x < blockDim.x / WARP ? of_warp[threadIdx.x] : T::none());
}

// Thread 0's value, for the whole block. Another block barrier must come between two calls.
template <class T>
__device__ T broadcast(const T& value) {
  __shared__ T shared_value;
  if (threadIdx.x == 0) shared_value = value;
  __syncthreads();
  return shared_value;
}
