// What every kernel shares. No toolkit header is used, so NVRTC alone compiles the sources.

typedef long long int64;
typedef unsigned long long uint64;

constexpr int WARP = 32;
constexpr int MAX_THREADS = 1024;
constexpr int NONE = -1;

__device__ inline double infinity() { return __longlong_as_double(0x7ff0000000000000LL); }

__device__ inline bool is_finite(double value) { return fabs(value) < infinity(); }

__device__ inline int64 global_thread() { return int64(blockIdx.x) * blockDim.x + threadIdx.x; }

__device__ inline int64 global_threads() { return int64(gridDim.x) * blockDim.x; }

// Where the pair i < j lies in the condensed matrix of n rows.
__device__ inline int64 pair_offset(int n, int i, int j) {
  return (i * (2 * int64(n) - i - 3) >> 1) + j - 1;
}

__device__ inline int64 unordered_offset(int n, int i, int j) {
  return pair_offset(n, min(i, j), max(i, j));
}
