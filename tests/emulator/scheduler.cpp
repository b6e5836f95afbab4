// Runs a CUDA grid on one CPU thread. Every CUDA thread is a fibre, and at each barrier, shuffle
// or atomic the next one to run is drawn at random from a seeded generator.
#include "scheduler.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <numeric>
#include <random>
#include <vector>

// Saves the callee-saved registers and swaps stacks: some 50 times faster than swapcontext.
extern "C" void switch_stack(void** save, void* load);
#if defined(__x86_64__)
constexpr int SAVED_WORDS = 8, RETURN_SLOT = 6;
asm(R"(.text
switch_stack:
  .irp r, rbp, rbx, r12, r13, r14, r15
  pushq %\r
  .endr
  movq %rsp, (%rdi)
  movq %rsi, %rsp
  .irp r, r15, r14, r13, r12, rbx, rbp
  popq %\r
  .endr
  ret
)");
#else
#error "The emulator's context switch is written for x86-64."
#endif

namespace emulator {

const Position* position;
Launch* launch;

namespace {

constexpr size_t STACK_BYTES = (64 << 10) + 320;  // staggered, or all stacks share cache sets
constexpr size_t MAX_SHARED_BYTES = 48 << 10;
constexpr unsigned WARP = 32;

struct Block;

struct Warp {
  unsigned long long values[2][WARP];  // two sets, so that an exchange needs one wait
  unsigned waiting = 0, parity = 0;
};

struct Fiber : Position {
  void* stack_pointer;
  Block* owner;
  unsigned index;
  const unsigned* last_flag;
  unsigned last_value;
};

struct Block {
  std::vector<Fiber> fibers;
  std::vector<Warp> warps;
  std::vector<std::pair<const void*, void*>> shared;
  size_t shared_bytes = 0;
  unsigned waiting = 0, votes = 0, tally = 0;
  int line = 0;

  ~Block() {
    for (auto& entry : shared) free(entry.second);
  }
};

std::vector<Fiber*> ready, spinning;
std::vector<char*> stacks;
Fiber* current;
void* host_stack;
unsigned long long random_state;
size_t unfinished;
const char* error;
void (*body)(void**);
void** arguments;

size_t draw(size_t bound) {
  random_state = random_state * 6364136223846793005ULL + 1442695040888963407ULL;
  return (random_state >> 32) * bound >> 32;
}

// Leaves the running fibre, which is only resumed if it is put on the ready list.
void resume_any(void** save) {
  if (ready.empty() || error) return switch_stack(save, host_stack);
  // Odd seeds favour whichever fibre became ready last, so that some run far ahead of the rest.
  if (launch->seed % 2 == 0 || draw(16) == 0) std::swap(ready[draw(ready.size())], ready.back());
  Fiber* next = ready.back();
  ready.pop_back();
  if (next == current) return;
  position = current = next;
  switch_stack(save, next->stack_pointer);
}

void suspend() { resume_any(&current->stack_pointer); }

void fail(const char* message) {
  error = message;
  suspend();
}

void wake(Fiber* first, size_t count) {
  for (size_t k = 0; k < count; k++) ready.push_back(first + k);
}

void fiber_main() {
  body(arguments);
  unfinished--;
  suspend();
}

dim3 unravel(size_t index, dim3 shape) {
  return {unsigned(index % shape.x), unsigned(index / shape.x % shape.y),
          unsigned(index / shape.x / shape.y)};
}

size_t volume(dim3 shape) { return size_t(shape.x) * shape.y * shape.z; }

void* fresh_stack(size_t number) {
  if (number == stacks.size()) {
    stacks.push_back((char*)mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  }
  void** frame = (void**)(stacks[number] + STACK_BYTES - number % 64 * 64) - SAVED_WORDS;
  std::fill_n(frame, SAVED_WORDS, nullptr);
  frame[RETURN_SLOT] = (void*)fiber_main;
  return frame;
}

void run_together(const size_t* indices, size_t count) {
  const size_t threads = volume(launch->block);
  std::deque<Block> blocks(count);
  ready.clear();
  spinning.clear();
  for (size_t b = 0; b < count; b++) {
    Block& block = blocks[b];
    block.warps.resize((threads + WARP - 1) / WARP);
    for (unsigned t = 0; t < threads; t++) {
      const Position at{unravel(t, launch->block), unravel(indices[b], launch->grid)};
      block.fibers.push_back({at, fresh_stack(b * threads + t), &block, t, nullptr, 0});
    }
    wake(block.fibers.data(), threads);
  }
  unfinished = ready.size();
  current = nullptr;
  resume_any(&host_stack);
  if (error || !unfinished) return;
  error = spinning.empty() ? "a barrier or shuffle that some threads never reach"
                           : "deadlock: a thread waits for a flag that no running block sets";
}

}  // namespace

const char* run(Launch* config, void (*kernel)(void**), void** values) {
  launch = config, body = kernel, arguments = values, error = nullptr;
  random_state = config->seed * 0x9e3779b97f4a7c15ULL + 1;
  std::vector<size_t> order(volume(config->grid));
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::minstd_rand(config->seed + 1));
  // Only a cooperative launch promises that blocks run at the same time.
  const size_t together = config->cooperative ? order.size() : 1;
  for (size_t b = 0; b < order.size() && !error; b += together) run_together(&order[b], together);
  return error;
}

unsigned block_barrier(int line, bool vote) {
  Block& block = *current->owner;
  if (block.waiting && block.line != line) fail("threads of a block wait at different barriers");
  block.line = line;
  block.votes += vote;
  if (++block.waiting == block.fibers.size()) {
    block.tally = block.votes;
    block.waiting = block.votes = 0;
    wake(block.fibers.data(), block.fibers.size());
  }
  suspend();
  return block.tally;
}

const unsigned long long* warp_exchange(unsigned mask, unsigned long long value) {
  if (mask != ~0u) fail("only full-warp masks are emulated");
  Block& block = *current->owner;
  Warp& warp = block.warps[current->index / WARP];
  unsigned long long* values = warp.values[warp.parity];
  values[current->index % WARP] = value;
  if (++warp.waiting == WARP) {
    warp.waiting = 0;
    warp.parity ^= 1;
    wake(&block.fibers[current->index / WARP * WARP], WARP);
  }
  suspend();
  return values;
}

void* shared_memory(const void* site, unsigned long size) {
  Block& block = *current->owner;
  for (auto& entry : block.shared) {
    if (entry.first == site) return entry.second;
  }
  if ((block.shared_bytes += size) > MAX_SHARED_BYTES) fail("more than 48 KiB of shared memory");
  block.shared.emplace_back(site, memset(malloc(size), 0xf7, size));
  return block.shared.back().second;
}

void yield() {
  ready.push_back(current);
  suspend();
}

// A thread that would read the same value again sleeps until some flag is released.
void before_acquire(const unsigned* flag) {
  const bool repeats = current->last_flag == flag && current->last_value == *flag;
  (repeats ? spinning : ready).push_back(current);
  suspend();
  current->last_flag = flag;
  current->last_value = *flag;
}

void after_release() {
  launch->releases += volume({current->block.x + 1, current->block.y + 1, current->block.z + 1}) == 1;
  ready.insert(ready.end(), spinning.begin(), spinning.end());
  spinning.clear();
  yield();
}

}  // namespace emulator
