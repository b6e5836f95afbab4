// CUDA's built-ins for g++. It includes no standard header, so a kernel file compiles in a moment.
#include "scheduler.h"

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define threadIdx (emulator::position->thread)
#define blockIdx (emulator::position->block)
#define blockDim (emulator::launch->block)
#define gridDim (emulator::launch->grid)
#define __syncthreads() void(emulator::block_barrier(__LINE__, false))
#define __syncthreads_or(vote) int(emulator::block_barrier(__LINE__, vote) > 0)
#define __syncthreads_count(vote) int(emulator::block_barrier(__LINE__, vote))

namespace emulator {

// `__shared__ T x;` is rewritten to a call of this. The lambda's type tells declarations apart.
template <class T, class Site>
T& shared(Site) {
  static char site;
  return *(T*)shared_memory(&site, sizeof(T));
}

template <class T>
T* dynamic_shared() {
  return (T*)shared_memory(launch, launch->dynamic_shared);
}

inline unsigned lane() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32; }

template <class T>
T shuffle(unsigned mask, T value, unsigned from) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8);
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  const unsigned long long* values = warp_exchange(mask, bits);
  if (from < 32) __builtin_memcpy(&value, values + from, sizeof value);
  return value;
}

template <class T, class Change>
T atomic(T* cell, Change change) {
  yield();
  const T old = *cell;
  *cell = change(old);
  return old;
}

// A parameter's type as the launcher checks it: whether it is a pointer, NumPy's kind, the size.
template <class T>
struct Type {
  static constexpr char kind = [] {
    if constexpr (__is_class(T)) return 'V';
    else return T(0.5) != T(0) ? 'f' : T(-1) < T(0) ? 'i' : 'u';
  }();
  static constexpr int code = kind << 16 | sizeof(T);
};
template <>
struct Type<void> {
  static constexpr int code = '?' << 16;
};
template <class T>
struct Type<T*> {
  static constexpr int code = 1 << 24 | Type<T>::code;
};
template <class T>
struct Type<const T*> : Type<T*> {};

template <auto KERNEL>
struct Entry;
template <class... Parameters, void (*KERNEL)(Parameters...)>
struct Entry<KERNEL> {
  static constexpr int types[] = {Type<Parameters>::code..., 0};

  template <int... I>
  struct Indexed {
    static void body(void** values) { KERNEL(*(Parameters*)values[I]...); }
  };

  static const char* start(Launch* launch, void** values) {
    return run(launch, Indexed<__integer_pack(int(sizeof...(Parameters)))...>::body, values);
  }
};

}  // namespace emulator

#define EXPORT_KERNEL(name)                                                          \
  extern "C" const int* types_of_##name() { return emulator::Entry<name>::types; }   \
  extern "C" const char* start_##name(emulator::Launch* launch, void** values) {     \
    return emulator::Entry<name>::start(launch, values);                             \
  }

template <class T> T min(T a, T b) { return b < a ? b : a; }
template <class T> T max(T a, T b) { return a < b ? b : a; }
#define fabs __builtin_fabs
#define sqrt __builtin_sqrt
#define fma __builtin_fma
#define fmaf __builtin_fmaf
// The real one may be two units off in the last place. Erring upwards is what a lower bound must bear.
inline float __fdividef(float x, float y) { return x / y * (1 + 0x1p-23f); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }

template <class T> T __shfl_sync(unsigned m, T v, int lane) { return emulator::shuffle(m, v, lane & 31); }
template <class T> T __shfl_xor_sync(unsigned m, T v, int x) { return emulator::shuffle(m, v, emulator::lane() ^ x); }
template <class T> T __shfl_down_sync(unsigned m, T v, int d) { return emulator::shuffle(m, v, emulator::lane() + d); }
inline unsigned __reduce_min_sync(unsigned mask, unsigned value) {
  const unsigned long long* values = emulator::warp_exchange(mask, value);
  for (int lane = 0; lane < 32; lane++) value = min(value, unsigned(values[lane]));
  return value;
}
inline void __syncwarp(unsigned mask = ~0u) { emulator::warp_exchange(mask, 0); }

template <class T> T atomicAdd(T* p, T v) { return emulator::atomic(p, [=](T old) { return old + v; }); }
template <class T> T atomicMin(T* p, T v) { return emulator::atomic(p, [=](T old) { return min(old, v); }); }
template <class T> T atomicMax(T* p, T v) { return emulator::atomic(p, [=](T old) { return max(old, v); }); }
template <class T> T atomicCAS(T* p, T expected, T v) {
  return emulator::atomic(p, [=](T old) { return old == expected ? v : old; });
}

// The sources define these two in PTX when a CUDA compiler reads them.
inline void store_release(unsigned* flag, unsigned value) {
  emulator::yield();
  *flag = value;
  emulator::after_release();
}

inline unsigned load_acquire(const unsigned* flag) {
  emulator::before_acquire(flag);
  return *flag;
}
