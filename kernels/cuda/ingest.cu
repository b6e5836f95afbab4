// Convert a caller's array, of any real dtype and strides, into the layouts that kernels read.
#include "stored.cuh"

// A binary float of a narrower format. Integer steps keep its subnormals, which a plain
// conversion loses because CuPy compiles with flush-to-zero.
template <int EXPONENT, int FRACTION>
__device__ double widen(uint64 bits) {
  const uint64 magnitude = bits & ((1ULL << (EXPONENT + FRACTION)) - 1);
  const uint64 sign = bits >> (EXPONENT + FRACTION) << 63;
  const uint64 aligned = sign | magnitude << (52 - FRACTION);
  if (magnitude >> FRACTION == (1 << EXPONENT) - 1) {
    return __longlong_as_double(aligned | 0x7ffULL << 52);
  }
  const int64 rebias = 1023 - ((1 << (EXPONENT - 1)) - 1);
  return __longlong_as_double(aligned) * __longlong_as_double((1023 + rebias) << 52);
}

// The dtype is chosen at run time: one compilation serves them all, and memory sets the pace.
struct Strided {
  const void* base;
  int64 row_stride, column_stride;  // in bytes
  int kind, itemsize;               // as NumPy names them

  __device__ double at(int64 i, int64 j) const {
    const char* cell = (const char*)base + i * row_stride + j * column_stride;
    const uint64 bits = itemsize == 8   ? *(const uint64*)cell
                        : itemsize == 4 ? *(const unsigned*)cell
                        : itemsize == 2 ? *(const unsigned short*)cell
                                        : *(const unsigned char*)cell;
    if (kind == 'f') {
      return itemsize == 8   ? __longlong_as_double(bits)
             : itemsize == 4 ? widen<8, 23>(bits)
                             : widen<5, 10>(bits);
    }
    const int spare = 64 - 8 * itemsize;
    if (kind == 'i') return double(int64(bits << spare) >> spare);
    return kind == 'b' ? double(bits != 0) : double(bits);
  }
};

// Each kernel takes a block of `rows` by `columns` cells, in any number of threads.
#define SOURCE_PARAMETERS \
  const void *base, int64 row_stride, int64 column_stride, int kind, int itemsize, int rows, int columns
#define SOURCE Strided{base, row_stride, column_stride, kind, itemsize}

extern "C" __global__ void copy_rows(SOURCE_PARAMETERS, Stored* out) {
  for (int64 k = global_thread(); k < int64(rows) * columns; k += global_threads()) {
    out[k] = SOURCE.at(k / columns, k % columns);
  }
}

// Coordinate j of row i goes to out[j * n + i], so that a warp reads 32 rows in one go.
extern "C" __global__ void copy_transposed(SOURCE_PARAMETERS, double* out, int n) {
  for (int64 k = global_thread(); k < int64(rows) * columns; k += global_threads()) {
    const int64 i = k % rows, j = k / rows;
    out[j * n + i] = SOURCE.at(i, j);
  }
}

// Like copy_transposed, with one bit a cell: whether it differs from zero.
extern "C" __global__ void pack_transposed(SOURCE_PARAMETERS, uint64* out, int n) {
  const int64 words = (int64(columns) + 63) / 64;
  for (int64 k = global_thread(); k < rows * words; k += global_threads()) {
    const int64 i = k % rows, word = k / rows;
    uint64 bits = 0;
    for (int bit = 0; bit < 64 && word * 64 + bit < columns; bit++) {
      bits |= uint64(SOURCE.at(i, word * 64 + bit) != 0.0) << bit;
    }
    out[word * n + i] = bits;
  }
}

// The block holds whole rows of a square matrix, from row `first` on.
extern "C" __global__ void copy_upper(SOURCE_PARAMETERS, Stored* matrix, int first) {
  for (int64 k = global_thread(); k < int64(rows) * columns; k += global_threads()) {
    const int i = k / columns, j = k % columns;
    if (j > first + i) matrix[pair_offset(columns, first + i, j)] = SOURCE.at(i, j);
  }
}
