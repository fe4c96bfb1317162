// Launching kernels. Under TFSO_EMULATED the same sources run as host code.
#pragma once

#ifdef TFSO_EMULATED
#include "gpu/kernel_emulator/cuda.h"
#define TFSO_UNROLL_DEVICE
#define TFSO_NO_UNROLL_DEVICE
#define TFSO_UNROLL_DEVICE_BY(count)
#else
#include <cuda_runtime.h>
#define TFSO_UNROLL_DEVICE _Pragma("unroll")
#define TFSO_NO_UNROLL_DEVICE _Pragma("unroll 1")
#define TFSO_DEVICE_PRAGMA(text) _Pragma(#text)
#define TFSO_UNROLL_DEVICE_BY(count) TFSO_DEVICE_PRAGMA(unroll(count))
#endif

#include "cc/core/integers.h"
#include "gpu/device.h"

namespace tfso::gpu {

// Throws unless `result` is success.
void Check(cudaError_t result);

inline cudaStream_t StreamOf(const Device& device) {
  return static_cast<cudaStream_t>(device.stream());
}

#ifdef TFSO_EMULATED
// Queues `thread`, a lambda that holds the kernel's arguments, for every thread of every block.
template <class Thread>
void LaunchEmulated(Device& device, int64_t blocks, int threads, bool threads_meet, Thread thread,
                    int shared_bytes = 0) {
  static_assert(sizeof(Thread) <= emulator::kMostArgumentBytes);
  const auto run = [](const void* arguments) { (*static_cast<const Thread*>(arguments))(); };
  emulator::Launch(StreamOf(device), {run, blocks, threads, threads_meet, shared_bytes}, &thread,
                   sizeof(thread));
}
#endif

// For kernels whose threads meet at barriers. Each block has `shared_bytes` at SharedMemory(): at
// most 64 KB on sm_75, and 99 KB later. With static shared arrays, the two must fit 48 KB together.
template <class Params>
void Launch(Device& device, void (*kernel)(Params), int64_t blocks, int threads,
            const Params& params, int shared_bytes = 0) {
  if (blocks == 0) return;
  Check(blocks > INT32_MAX ? cudaErrorInvalidConfiguration : cudaSuccess);
#ifdef TFSO_EMULATED
  LaunchEmulated(device, blocks, threads, true, [=] { kernel(params); }, shared_bytes);
#else
  // A kernel has to ask for more than 48 KB. The setting belongs to the current GPU, so it is made
  // for every launch.
  if (shared_bytes > 48 << 10) {
    Check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
  }
  kernel<<<static_cast<unsigned>(blocks), threads, shared_bytes, StreamOf(device)>>>(params);
#endif
  Check(cudaGetLastError());
}

constexpr int kLoopThreads = 256;

template <class Body>
__global__ void __launch_bounds__(kLoopThreads) Loop(int64_t count, Body body) {
  const int64_t step = int64_t{gridDim.x} * kLoopThreads;
  for (int64_t i = int64_t{blockIdx.x} * kLoopThreads + threadIdx.x; i < count; i += step) body(i);
}

// Runs `body(i)` for every i below `count`, in no order.
template <class Body>
void ForEach(Device& device, int64_t count, Body body) {
  if (count == 0) return;
  const unsigned blocks = static_cast<unsigned>(Min(CeilDiv(count, kLoopThreads), 1 << 16));
#ifdef TFSO_EMULATED
  LaunchEmulated(device, blocks, kLoopThreads, false, [=] { Loop(count, body); });
#else
  Loop<<<blocks, kLoopThreads, 0, StreamOf(device)>>>(count, body);
#endif
  Check(cudaGetLastError());
}

// Atomic minimum and maximum. Most callers would not change the value, so they first read it and
// skip the atomic.
__device__ inline void Lower(int64_t* target, int64_t value) {
  if (value < *static_cast<volatile int64_t*>(target)) {
    atomicMin(reinterpret_cast<long long*>(target), static_cast<long long>(value));
  }
}
__device__ inline void Raise(int64_t* target, int64_t value) {
  if (value > *static_cast<volatile int64_t*>(target)) {
    atomicMax(reinterpret_cast<long long*>(target), static_cast<long long>(value));
  }
}

}  // namespace tfso::gpu
