// As much of CUDA as the kernels use, on the host, for tests.
//
// Blocks run one after another, and each thread of a block is a fiber. A warp runs as far as it can
// before the next one starts, and their order changes from launch to launch, so a missing barrier
// gives a wrong result. Device memory is host memory, which AddressSanitizer can watch.
#pragma once

#include <math.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>

#define __global__
#define __device__
#define __launch_bounds__(...)
#ifdef __SANITIZE_ADDRESS__
#define __shared__ static  // The sanitizer guards no thread-local variable.
#else
#define __shared__ static thread_local
#endif
#define CUDART_VERSION 0

struct Index {
  unsigned x;
};
inline thread_local Index threadIdx, blockIdx, gridDim;

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

namespace tfso::gpu::emulator {

// What tests observe and steer.
struct State {
  std::atomic<int64_t> launches{0};
  std::atomic<int64_t> waits{0};
  std::atomic<int64_t> ptx_version{80};
  std::atomic<int64_t> next_error{0};
};
inline State state;

void RunBlocks(int64_t blocks, int threads, const std::function<void()>& thread);
// Much quicker, for kernels with no barrier and no warp operation.
void RunThreads(int64_t blocks, int threads, const std::function<void()>& thread);

}  // namespace tfso::gpu::emulator

void __syncthreads();
unsigned __ballot_sync(unsigned lanes, bool predicate);
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }

// A fiber is never interrupted, so these are atomic as they stand.
template <class T>
void atomicMin(T* target, T value) {
  *target = std::min(*target, value);
}
template <class T>
void atomicMax(T* target, T value) {
  *target = std::max(*target, value);
}
inline void atomicOr(unsigned* target, unsigned value) { *target |= value; }

enum cudaError_t {
  cudaSuccess = 0,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorInsufficientDriver = 35,
  cudaErrorNoKernelImageForDevice = 209,
  cudaErrorUnsupportedPtxVersion = 222,
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
using cudaStream_t = void*;
struct cudaFuncAttributes {
  int ptxVersion;
};

inline const char* cudaGetErrorString(cudaError_t) { return "an emulated error"; }
inline cudaError_t cudaGetLastError() {
  return static_cast<cudaError_t>(tfso::gpu::emulator::state.next_error.exchange(0));
}
inline cudaError_t cudaStreamSynchronize(cudaStream_t) {
  ++tfso::gpu::emulator::state.waits;
  return cudaSuccess;
}
inline cudaError_t cudaMemsetAsync(void* data, int byte, size_t bytes, cudaStream_t) {
  std::memset(data, byte, bytes);
  return cudaSuccess;
}
inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                                   cudaStream_t) {
  std::memcpy(to, from, bytes);
  return cudaSuccess;
}
template <class Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, Kernel*) {
  attributes->ptxVersion = static_cast<int>(tfso::gpu::emulator::state.ptx_version);
  return cudaSuccess;
}
