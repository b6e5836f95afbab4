// One distance as the matrix stores it. Arithmetic is always in float64.
#include "common.cuh"

#ifdef NARROW
// 32 bits with float64's range: float32's 24 significant bits from 2^-64 to 2^64, and 20 beyond.
// A real float would overflow at 3e38, and CuPy's flush-to-zero would erase all below 1e-38.
struct Stored {
  unsigned code;

  static constexpr uint64 LOW = uint64(1023 - 64) << 52, HIGH = uint64(1023 + 64) << 52;
  static constexpr uint64 INFINITE = uint64(2047) << 52;
  static constexpr int FINE = 29, COARSE = 33;  // bits dropped between LOW and HIGH, and beyond
  static constexpr unsigned LOW_CODE = LOW >> COARSE, HIGH_CODE = LOW_CODE + ((HIGH - LOW) >> FINE);

  // A NaN becomes an infinity, which the engines refuse alike.
  __device__ Stored(double value) {
    const uint64 bits = __double_as_longlong(value), magnitude = bits << 1 >> 1;
    const uint64 size = magnitude < INFINITE ? magnitude : INFINITE;
    code = size < LOW    ? rounded(size, COARSE)
           : size < HIGH ? LOW_CODE + rounded(size - LOW, FINE)
                         : HIGH_CODE + rounded(size - HIGH, COARSE);
    code |= unsigned(bits >> 63) << 31;
  }

  __device__ operator double() const {
    const unsigned size = code << 1 >> 1;
    const uint64 magnitude = size < LOW_CODE    ? uint64(size) << COARSE
                             : size < HIGH_CODE ? LOW + (uint64(size - LOW_CODE) << FINE)
                                                : HIGH + (uint64(size - HIGH_CODE) << COARSE);
    return __longlong_as_double(magnitude | uint64(code >> 31) << 63);
  }

  __device__ static unsigned rounded(uint64 bits, int dropped) {
    return (bits + (1ULL << (dropped - 1))) >> dropped;
  }
};
#else
typedef double Stored;
#endif
