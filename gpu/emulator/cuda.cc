#include "gpu/emulator/cuda.h"

#include <ucontext.h>

#include <memory>
#include <stdexcept>
#include <vector>

#include "cc/core/exact_floats.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#else
#define __sanitizer_start_switch_fiber(...)
#define __sanitizer_finish_switch_fiber(...)
#endif

namespace tfso::gpu::emulator {
namespace {

constexpr int kWarp = 32;
constexpr size_t kStackBytes = 64 << 10;

enum class Stop { kReady, kBallot, kBarrier, kDone };

struct Fiber {
  ucontext_t context;
  std::unique_ptr<char[]> stack{new char[kStackBytes]};
  Stop stop;
  unsigned vote;
};

struct Block {
  std::vector<Fiber> fibers;
  ucontext_t scheduler;
  const void* scheduler_stack;
  size_t scheduler_stack_bytes;
  const std::function<void()>* thread;
};
thread_local Block block;

void Yield(Stop stop) {
  Fiber& fiber = block.fibers[threadIdx.x];
  fiber.stop = stop;
  [[maybe_unused]] void* fake_stack = nullptr;
  __sanitizer_start_switch_fiber(&fake_stack, block.scheduler_stack, block.scheduler_stack_bytes);
  swapcontext(&fiber.context, &block.scheduler);
  __sanitizer_finish_switch_fiber(fake_stack, &block.scheduler_stack, &block.scheduler_stack_bytes);
}

// A fiber outlives its thread, and runs the same thread of the next block.
void RunFiber() {
  __sanitizer_finish_switch_fiber(nullptr, &block.scheduler_stack, &block.scheduler_stack_bytes);
  while (true) {
    (*block.thread)();
    Yield(Stop::kDone);
  }
}

void Resume(unsigned thread) {
  threadIdx.x = thread;
  Fiber& fiber = block.fibers[thread];
  [[maybe_unused]] void* fake_stack = nullptr;
  __sanitizer_start_switch_fiber(&fake_stack, fiber.stack.get(), kStackBytes);
  swapcontext(&block.scheduler, &fiber.context);
  __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
}

// Runs a warp until each of its threads is at a barrier or done.
void RunWarp(unsigned first, bool backwards) {
  for (;;) {
    unsigned voters = 0, votes = 0;
    for (int i = 0; i < kWarp; ++i) {
      const int lane = backwards ? kWarp - 1 - i : i;
      const Fiber& fiber = block.fibers[first + lane];
      if (fiber.stop == Stop::kReady) Resume(first + lane);
      if (fiber.stop == Stop::kBallot) {
        voters |= 1u << lane;
        votes |= fiber.vote << lane;
      }
    }
    if (voters == 0) return;
    if (voters != ~0u) throw std::logic_error("Only part of a warp reached a ballot.");
    for (int lane = 0; lane < kWarp; ++lane) {
      block.fibers[first + lane].stop = Stop::kReady;
      block.fibers[first + lane].vote = votes;
    }
  }
}

void RunBlock(int threads, bool backwards) {
  for (int waiting = threads; waiting > 0;) {
    for (int t = 0; t < threads; ++t) block.fibers[t].stop = Stop::kReady;
    for (int t = 0; t < threads; t += kWarp) {
      RunWarp(backwards ? threads - kWarp - t : t, backwards);
    }
    waiting = 0;
    for (int t = 0; t < threads; ++t) {
      if (block.fibers[t].stop == Stop::kBarrier) ++waiting;
    }
    if (waiting % threads != 0) throw std::logic_error("Only part of a block reached a barrier.");
  }
}

// Calls `body(backwards)` for each block. The order of the blocks, and whether a block's threads
// run backwards, change from launch to launch, so that a kernel which depends on either shows it.
template <class Body>
void ForBlocks(int64_t blocks, Body body) {
  const ExactFloats exact;  // A GPU keeps subnormals.
  const int64_t launch = state.launches++;
  gridDim.x = static_cast<unsigned>(blocks);
  for (int64_t b = 0; b < blocks; ++b) {
    blockIdx.x = static_cast<unsigned>(launch % 3 ? b : blocks - 1 - b);
    body((launch + b) % 2 == 1);
  }
}

}  // namespace

void RunBlocks(int64_t blocks, int threads, const std::function<void()>& thread) {
  block.thread = &thread;
  if (block.fibers.size() != static_cast<size_t>(threads)) {
    const ExactFloats exact;  // A fiber keeps the floating-point mode that it was made in.
    block.fibers = std::vector<Fiber>(threads);
    for (Fiber& fiber : block.fibers) {
      getcontext(&fiber.context);
      fiber.context.uc_stack = {fiber.stack.get(), 0, kStackBytes};
      makecontext(&fiber.context, RunFiber, 0);
    }
  }
  ForBlocks(blocks, [&](bool backwards) { RunBlock(threads, backwards); });
}

void RunThreads(int64_t blocks, int threads, const std::function<void()>& thread) {
  ForBlocks(blocks, [&](bool backwards) {
    for (int t = 0; t < threads; ++t) {
      threadIdx.x = backwards ? threads - 1 - t : t;
      thread();
    }
  });
}

}  // namespace tfso::gpu::emulator

void __syncthreads() { tfso::gpu::emulator::Yield(tfso::gpu::emulator::Stop::kBarrier); }

unsigned __ballot_sync(unsigned, bool predicate) {
  using namespace tfso::gpu::emulator;
  block.fibers[threadIdx.x].vote = predicate;
  Yield(Stop::kBallot);
  return block.fibers[threadIdx.x].vote;
}

// Four int64 for ctypes: launches, waits for the stream, the PTX version, and an error to give.
extern "C" __attribute__((visibility("default"))) void* TfSparseOpsEmulatorState() {
  return &tfso::gpu::emulator::state;
}
