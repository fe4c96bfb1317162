// Runs a kernel's threads.
//
// Blocks run one after another, and each thread of a block is a fiber. A warp runs as far as it can
// before the next one starts, and their order changes from launch to launch, so a missing barrier
// gives a wrong result.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

struct Index {
  unsigned x;
};
inline Index threadIdx, blockIdx, gridDim;

namespace tfso::gpu::emulator {

constexpr int kWarpSize = 32;
constexpr int kMostThreads = 1024;
constexpr size_t kMostArgumentBytes = 4096;  // CUDA's own limit.

struct Kernel {
  void (*thread)(const void* arguments);
  int64_t blocks;
  int threads;
  // False if it has no barrier and no warp operation. Its threads then need no fibers of their own,
  // which is much quicker.
  bool threads_meet;
  int shared_bytes = 0;
};

// Ends the process, for something that a card would refuse or get silently wrong.
[[noreturn]] void Fault(const char* complaint);

inline void Require(bool condition, const char* complaint) {
  if (!condition) Fault(complaint);
}

void RunKernel(const Kernel& kernel, const void* arguments, size_t bytes);

// An instruction of a whole warp. Each lane passes its own operands, and stops here. When all 32
// have, `instruction` runs once with all their operands, in lane order, and writes its results
// there.
using WarpInstruction = void (*)(void* const* operands_of_lanes);
void RunAsWarp(WarpInstruction instruction, void* operands);

// Returns the `bits` that `source_lane` passed.
uint64_t Shuffle(uint64_t bits, int source_lane);

}  // namespace tfso::gpu::emulator

void __syncthreads();

// In these, `lanes` must be all 32.
unsigned __ballot_sync(unsigned lanes, bool predicate);
inline void __syncwarp(unsigned lanes = ~0u) { __ballot_sync(lanes, true); }

template <class T>
T __shfl_sync(unsigned, T value, int source_lane) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8);
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(T));
  bits = tfso::gpu::emulator::Shuffle(bits, source_lane);
  std::memcpy(&value, &bits, sizeof(T));
  return value;
}

template <class T>
T __shfl_xor_sync(unsigned lanes, T value, int lane_bits) {
  return __shfl_sync(lanes, value, threadIdx.x % 32 ^ lane_bits);
}

// In these two, a lane with no source keeps its own value.
template <class T>
T __shfl_up_sync(unsigned lanes, T value, unsigned distance) {
  const unsigned lane = threadIdx.x % 32;
  return __shfl_sync(lanes, value, lane < distance ? lane : lane - distance);
}

template <class T>
T __shfl_down_sync(unsigned lanes, T value, unsigned distance) {
  const unsigned lane = threadIdx.x % 32;
  return __shfl_sync(lanes, value, lane + distance < 32 ? lane + distance : lane);
}
