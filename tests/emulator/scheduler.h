// What the scheduler offers to compiled kernels.
#pragma once

struct dim3 {
  unsigned x, y, z;
};

namespace emulator {

struct Position {
  dim3 thread, block;
};

struct Launch {
  dim3 grid, block;
  unsigned dynamic_shared, cooperative, seed;
  unsigned long long releases;  // out: release stores by block 0, one for each grid barrier
};

extern const Position* position;  // of the running thread
extern Launch* launch;

// Returns an error message, or null.
const char* run(Launch* launch, void (*body)(void**), void** arguments);

unsigned block_barrier(int line, bool vote);          // returns the number of true votes
const unsigned long long* warp_exchange(unsigned mask, unsigned long long value);  // all 32 values
void* shared_memory(const void* site, unsigned long size);
void yield();
void before_acquire(const unsigned* flag);
void after_release();

}  // namespace emulator
