// Meet every query with every live mean, in register tiles: roughly in float32, or exactly.
//
// Both sides are first packed into panels. A panel holds one tile of clusters, in rows of 512
// bytes: a row for each coordinate, zeros up to a whole stage, and then one stage of terms.
#include "means.cuh"
#include "podium.cuh"

constexpr int SIDE = 16;  // threads along each side of a tile
constexpr int STAGE = 8;  // rows in shared memory at a time: 16 bytes for each thread
constexpr int OFFSET = 0, GIVE = 1, LABEL = 2;  // the rows of terms

// Keys are lower bounds on the costs. kernels/cpu/means/sketch.py derives them, and its spare
// 16 roundings also cover the approximate division.
struct Rough {
  typedef float Real;
  __device__ static float add(float sum, float x, float y) { return fmaf(x, y, sum); }
  __device__ static float key(float sum, float gives, float offsets) {
    return __fdividef(fmaf(sum, -2.0f, offsets), gives);
  }
  __device__ static float wrap(int label) { return __int_as_float(label); }
  __device__ static int label(float cell) { return __float_as_int(cell); }
};

struct Exact {
  typedef double Real;
  __device__ static double add(double sum, double x, double y) { return add_square(sum, x, y); }
  __device__ static double key(double sum, double gives, double offsets) {
    return cost_of(sum, gives, offsets);
  }
  __device__ static double wrap(int label) { return __longlong_as_double(label); }
  __device__ static int label(double cell) { return int(__double_as_longlong(cell)); }
};

template <class Real>
struct alignas(16) Run {
  static constexpr int LENGTH = 16 / sizeof(Real), PATCH = 2 * LENGTH, TILE = SIDE * PATCH;
  Real at[LENGTH];
};

// A thread's clusters along one side: two runs, half a row apart, so that loads hit every bank once.
template <class Real>
struct Patch {
  Run<Real> low, high;

  __device__ Patch(const Run<Real>* row, int thread) : low(row[thread]), high(row[SIDE + thread]) {}
  __device__ Real operator[](int k) const {
    return k < Run<Real>::LENGTH ? low.at[k % Run<Real>::LENGTH] : high.at[k % Run<Real>::LENGTH];
  }
};

__device__ inline int stages_of(int d) { return (d + STAGE - 1) / STAGE; }

// Where one cluster goes. Consecutive ones go to different threads, and so to different classes.
template <class Math>
struct Slot {
  typedef typename Math::Real Real;
  static constexpr int LENGTH = Run<Real>::LENGTH, TILE = Run<Real>::TILE;
  Real* top;
  int depth;

  __device__ Slot(void* panels, int64 place, int d) : depth(stages_of(d) * STAGE) {
    const int thread = place % SIDE, k = place % TILE / SIDE;
    top = (Real*)panels + place / TILE * (depth + STAGE) * TILE;
    top += (k / LENGTH * SIDE + thread) * LENGTH + k % LENGTH;
  }

  __device__ void set(int k, double value) const { top[int64(k) * TILE] = Real(value); }

  // Follows the first `filled` coordinates.
  __device__ void close(int filled, double offset, double give, int label) const {
    for (int k = filled; k < depth + STAGE; k++) set(k, 0.0);
    set(depth + OFFSET, offset);
    set(depth + GIVE, give);
    top[int64(depth + LABEL) * TILE] = Math::wrap(label);
  }

  __device__ void leave_empty() const { close(0, infinity(), 1.0, NONE); }
};

// Both take a block of TILE threads for each panel.
extern "C" __global__ void pack_exact(MEANS_PARAMETERS, const int* labels, const int* ids, int count,
                                      void* panels) {
  const Slot<Exact> slot(panels, global_thread(), d);
  if (global_thread() >= count) return slot.leave_empty();
  const int i = ids[global_thread()];
  for (int k = 0; k < d; k++) slot.set(k, MEANS.row(i)[k]);
  slot.close(d, terms[i].spread, terms[i].give, labels[i]);
}

extern "C" __global__ void pack_rough(MEANS_PARAMETERS, const int* labels, const int* ids, int count,
                                      void* panels, const double* centre, double scale,
                                      double give_scale, double shrink) {
  constexpr double UNDERFLOWS = 0x1p-100, LEAST_GIVE = 0x1p-40;
  const Slot<Rough> slot(panels, global_thread(), d);
  if (global_thread() >= count) return slot.leave_empty();
  const int i = ids[global_thread()];
  // Where there is a spread the gives add up to 1, so it can join the squared norm.
  double squares = terms[i].spread * scale * scale;
  for (int k = 0; k < d; k++) {
    const double x = (MEANS.row(i)[k] - centre[k]) * scale;
    squares = fma(x, x, squares);
    slot.set(k, x);
  }
  slot.close(d, squares * shrink - UNDERFLOWS, max(terms[i].give * give_scale, LEAST_GIVE), labels[i]);
}

// One thread's pairs of a tile, and what it has found for its queries in the tiles so far.
template <class Math>
struct Tile {
  typedef typename Math::Real Real;
  static constexpr int PATCH = Run<Real>::PATCH, ROW = 2 * SIDE;
  Real sums[PATCH][PATCH];
  Podium<Real> podiums[PATCH];
  int y, x;

  __device__ Tile() : sums{}, y(threadIdx.x / SIDE), x(threadIdx.x % SIDE) {
#pragma unroll
    for (int r = 0; r < PATCH; r++) podiums[r] = Podium<Real>::none();
  }

  __device__ void add_stage(const Run<Real>* queries, const Run<Real>* columns) {
#pragma unroll
    for (int k = 0; k < STAGE; k++) {
      const Patch<Real> left(queries + k * ROW, y), right(columns + k * ROW, x);
#pragma unroll
      for (int p = 0; p < PATCH * PATCH; p++) {
        Real& sum = sums[p / PATCH][p % PATCH];
        sum = Math::add(sum, left[p / PATCH], right[p % PATCH]);
      }
    }
  }

  // Takes the stage of terms, and leaves the sums at zero. Pairs with equal labels do not count.
  __device__ void judge(const Run<Real>* queries, const Run<Real>* columns, int tile) {
    const Patch<Real> offset(queries + OFFSET * ROW, y), offsets(columns + OFFSET * ROW, x);
    const Patch<Real> give(queries + GIVE * ROW, y), gives(columns + GIVE * ROW, x);
    const Patch<Real> label(queries + LABEL * ROW, y), labels(columns + LABEL * ROW, x);
#pragma unroll
    for (int p = 0; p < PATCH * PATCH; p++) {
      const int r = p / PATCH, c = p % PATCH;
      const Real key = Math::key(sums[r][c], give[r] + gives[c], offset[r] + offsets[c]);
      const bool counts = Math::label(label[r]) != Math::label(labels[c]);
      podiums[r].offer(counts ? key : Real(infinity()), (tile * PATCH + c) * SIDE + x);
      sums[r][c] = 0;
    }
  }

  __device__ void report(Heat* heats, double unit) const {
#pragma unroll
    for (int r = 0; r < PATCH; r++) {
      const int64 query = (int64(blockIdx.x) * PATCH + r) * SIDE + y;
      const Heat heat{podiums[r].best * unit, podiums[r].second * unit, podiums[r].column};
      heats[(query * gridDim.y + blockIdx.y) * SIDE + x] = heat;
    }
  }
};

// Block (x, y) takes panel x of the queries and every gridDim.y-th panel of the columns.
// With 16 g classes, g divides gridDim.y, and a class is one thread's columns in every g-th panel.
template <class Math>
__device__ void meet(const void* queries, const void* columns, int tiles, int d, double unit,
                     Heat* heats) {
  typedef Run<typename Math::Real> Cells;
  constexpr int THREADS = SIDE * SIDE;
  __shared__ Cells lefts[2][THREADS];
  __shared__ Cells rights[2][THREADS];
  const int last = stages_of(d);
  const int64 panel = int64(last + 1) * THREADS;
  const Cells* left = (const Cells*)queries + blockIdx.x * panel + threadIdx.x;
  const Cells* right = (const Cells*)columns + threadIdx.x;
  Tile<Math> work;
  int tile = blockIdx.y, stage = 0;
  Cells next_left = left[0], next_right = right[min(tile, tiles - 1) * panel];
  // The next stage is on its way while this one is used. Two buffers need one barrier a stage.
  for (int turn = 0; tile < tiles; turn ^= 1) {
    lefts[turn][threadIdx.x] = next_left;
    rights[turn][threadIdx.x] = next_right;
    __syncthreads();
    const bool ends = stage == last;
    const int current = tile;
    stage = ends ? 0 : stage + 1;
    tile += ends ? gridDim.y : 0;
    next_left = left[int64(stage) * THREADS];
    next_right = right[min(tile, tiles - 1) * panel + int64(stage) * THREADS];
    if (ends) work.judge(lefts[turn], rights[turn], current);
    else work.add_stage(lefts[turn], rights[turn]);
  }
  work.report(heats, unit);
}

extern "C" __global__ void __launch_bounds__(SIDE * SIDE, 1)
    meet_rough(const void* queries, const void* columns, int tiles, int d, Heat* heats, double unit) {
  meet<Rough>(queries, columns, tiles, d, unit, heats);
}

extern "C" __global__ void __launch_bounds__(SIDE * SIDE, 1)
    meet_exact(const void* queries, const void* columns, int tiles, int d, Heat* heats, double unit) {
  meet<Exact>(queries, columns, tiles, d, unit, heats);
}
