#include "gpu/emulator/threads.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "cc/core/exact_floats.h"
#include "gpu/emulator/fiber.h"

namespace tfso::gpu::emulator {
namespace {

constexpr int kMostThreads = 1024;

enum class State { kReady, kAtWarpInstruction, kAtBarrier, kDone };

struct Thread {
  State state;
  WarpInstruction instruction;
};

Fiber fibers[kMostThreads];
Thread threads[kMostThreads];
void* operands_of_threads[kMostThreads];

Kernel running;
alignas(16) char running_arguments[kMostArgumentBytes];
bool runs_backwards;
int64_t launches = 0;

void Require(bool condition, const char* complaint) {
  if (condition) return;
  std::fprintf(stderr, "Emulated GPU fault: %s\n", complaint);
  std::abort();
}

void Stop(State state) {
  Require(running.threads_meet, "A loop body must not use a barrier or a warp instruction.");
  threads[threadIdx.x].state = state;
  fibers[threadIdx.x].Pause();
}

// A fiber outlives its thread, and goes on to run the same thread of the next block.
void RunFiber() {
  while (true) {
    if (running.threads_meet) {
      running.thread(running_arguments);
      Stop(State::kDone);
      continue;
    }
    for (int t = 0; t < running.threads; ++t) {
      threadIdx.x = runs_backwards ? running.threads - 1 - t : t;
      running.thread(running_arguments);
    }
    fibers[0].Pause();
  }
}

// Runs a warp until each of its threads is at a barrier or done.
void RunWarp(int first) {
  while (true) {
    int at_instruction = 0;
    for (int i = 0; i < kWarpSize; ++i) {
      const int t = first + (runs_backwards ? kWarpSize - 1 - i : i);
      threadIdx.x = t;
      if (threads[t].state == State::kReady) fibers[t].Resume(RunFiber);
      if (threads[t].state == State::kAtWarpInstruction) ++at_instruction;
    }
    if (at_instruction == 0) return;
    const WarpInstruction instruction = threads[first].instruction;
    for (int t = first; t < first + kWarpSize; ++t) {
      Require(at_instruction == kWarpSize && threads[t].instruction == instruction,
              "Only part of a warp reached a warp instruction.");
      threads[t].state = State::kReady;
    }
    threadIdx.x = first;
    instruction(operands_of_threads + first);
  }
}

void RunBlock() {
  const int count = running.threads;
  int at_barrier;
  do {
    for (int t = 0; t < count; ++t) threads[t].state = State::kReady;
    for (int t = 0; t < count; t += kWarpSize) RunWarp(runs_backwards ? count - kWarpSize - t : t);
    at_barrier = 0;
    for (int t = 0; t < count; ++t) {
      if (threads[t].state == State::kAtBarrier) ++at_barrier;
    }
    Require(at_barrier == 0 || at_barrier == count, "Only part of a block reached a barrier.");
  } while (at_barrier > 0);
}

}  // namespace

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
    if (kernel.threads_meet) {
      RunBlock();
    } else {
      fibers[0].Resume(RunFiber);
    }
  }
}

void RunAsWarp(WarpInstruction instruction, void* operands) {
  threads[threadIdx.x].instruction = instruction;
  operands_of_threads[threadIdx.x] = operands;
  Stop(State::kAtWarpInstruction);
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

void __syncthreads() { Stop(State::kAtBarrier); }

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
