#include "gpu/kernel_emulator/threads.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "cc/core/exact_floats.h"
#include "gpu/kernel_emulator/counters.h"
#include "gpu/kernel_emulator/fiber.h"
#include "gpu/kernel_emulator/shared_memory.h"

namespace tfso::gpu::emulator {
namespace {

// Where a thread has stopped: at a barrier, at its end, or at a warp instruction.
struct Stop {
  enum { kAtWarpInstruction, kAtBarrier, kDone } kind;
  WarpInstruction instruction;
};

Fiber scheduler;
Fiber fibers[kMostThreads];
void* operands_of_lanes[kWarpSize];
Stop stop_of_warp;  // That of the running warp's first lane, which the others must share.

Kernel running;
alignas(16) char running_arguments[kMostArgumentBytes];
bool runs_backwards;
int64_t launches = 0;

void RunFiber();

[[gnu::always_inline]] inline void SwitchToThread(Fiber& from, unsigned thread) {
  threadIdx.x = thread;
  from.SwitchTo(fibers[thread], RunFiber);
}

// The lanes of a warp take turns, each switching straight to the next. The last one runs the warp's
// instruction and starts another round, or returns to the scheduler if the warp can go no further.
[[gnu::always_inline]] inline void StopAt(Stop stop) {
  Require(running.threads_meet, "A loop body must not use a barrier or a warp instruction.");
  const unsigned thread = threadIdx.x;
  const unsigned lane = thread % kWarpSize;
  const unsigned turn = runs_backwards ? kWarpSize - 1 - lane : lane;
  if (turn == 0) stop_of_warp = stop;
  Require(stop.instruction == stop_of_warp.instruction,
          "Only part of a warp reached a warp instruction.");
  Require(stop.kind == stop_of_warp.kind, "Only part of a block reached a barrier.");

  if (turn < kWarpSize - 1) {
    SwitchToThread(fibers[thread], runs_backwards ? thread - 1 : thread + 1);
  } else if (stop.kind == Stop::kAtWarpInstruction) {
    stop.instruction(operands_of_lanes);
    SwitchToThread(fibers[thread], thread ^ (kWarpSize - 1));
  } else {
    fibers[thread].SwitchTo(scheduler, nullptr);
  }
}

// A fiber outlives its thread, and goes on to run the same thread of the next block.
void RunFiber() {
  while (true) {
    if (running.threads_meet) {
      running.thread(running_arguments);
      StopAt({Stop::kDone, nullptr});
      continue;
    }
    for (int t = 0; t < running.threads; ++t) {
      threadIdx.x = runs_backwards ? running.threads - 1 - t : t;
      running.thread(running_arguments);
    }
    fibers[0].SwitchTo(scheduler, nullptr);
  }
}

void RunBlock() {
  if (!running.threads_meet) {
    SwitchToThread(scheduler, 0);
    return;
  }
  const int count = running.threads;
  int at_barrier;
  do {
    at_barrier = 0;
    for (int t = 0; t < count; t += kWarpSize) {
      SwitchToThread(scheduler, runs_backwards ? count - 1 - t : t);
      if (stop_of_warp.kind == Stop::kAtBarrier) at_barrier += kWarpSize;
    }
    Require(at_barrier == 0 || at_barrier == count, "Only part of a block reached a barrier.");
  } while (at_barrier > 0);
}

// The first block of a launch that multiplies replaces the record of the launch before.
void RecordBlock(int64_t multiply_adds) {
  static std::vector<int64_t> record;
  static int64_t recorded_launch = -1;
  if (multiply_adds == 0) return;
  if (recorded_launch != launches) record.assign(running.blocks, 0);
  recorded_launch = launches;
  record[blockIdx.x] = multiply_adds;
  counters.blocks = running.blocks;
  counters.multiply_adds_of_blocks = record.data();
}

}  // namespace

void Fault(const char* complaint) {
  std::fprintf(stderr, "Emulated GPU fault: %s\n", complaint);
  std::abort();
}

void RunKernel(const Kernel& kernel, const void* arguments, size_t bytes) {
  Require(kernel.threads <= kMostThreads && kernel.threads % kWarpSize == 0,
          "A block must have whole warps, and at most 1,024 threads.");
  const ExactFloats exact;  // A GPU keeps subnormals.
  running = kernel;
  std::memcpy(running_arguments, arguments, bytes);
  gridDim.x = static_cast<unsigned>(kernel.blocks);
  // The order of the blocks, and of the threads in each, changes from launch to launch, so that a
  // kernel which depends on either shows it.
  const int64_t launch = launches++;
  for (int64_t b = 0; b < kernel.blocks; ++b) {
    blockIdx.x = static_cast<unsigned>(launch % 3 == 0 ? kernel.blocks - 1 - b : b);
    runs_backwards = (launch + b) % 2 == 1;
    ResetSharedMemory(kernel.shared_bytes, kernel.threads);
    const int64_t earlier_multiply_adds = counters.multiply_adds;
    RunBlock();
    RecordBlock(counters.multiply_adds - earlier_multiply_adds);
  }
}

void RunAsWarp(WarpInstruction instruction, void* operands) {
  operands_of_lanes[threadIdx.x % kWarpSize] = operands;
  StopAt({Stop::kAtWarpInstruction, instruction});
}

uint64_t Shuffle(uint64_t bits, int source_lane) {
  struct Operands {
    uint64_t given, received;
    int source_lane;
  } own{bits, 0, source_lane % kWarpSize};
  RunAsWarp(
      [](void* const* lanes) {
        for (int lane = 0; lane < kWarpSize; ++lane) {
          Operands& operands = *static_cast<Operands*>(lanes[lane]);
          operands.received = static_cast<Operands*>(lanes[operands.source_lane])->given;
        }
      },
      &own);
  return own.received;
}

}  // namespace tfso::gpu::emulator

using namespace tfso::gpu::emulator;

void __syncthreads() { StopAt({Stop::kAtBarrier, nullptr}); }

unsigned __ballot_sync(unsigned, bool predicate) {
  unsigned vote = predicate;
  RunAsWarp(
      [](void* const* lanes) {
        unsigned votes = 0;
        for (int lane = 0; lane < kWarpSize; ++lane) {
          votes |= *static_cast<unsigned*>(lanes[lane]) << lane;
        }
        for (int lane = 0; lane < kWarpSize; ++lane) *static_cast<unsigned*>(lanes[lane]) = votes;
      },
      &vote);
  return vote;
}
