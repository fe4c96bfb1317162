// As much of CUDA as the kernels use, on the host, for tests. This header stands in for
// cuda_runtime.h. One kernel runs at a time, so what CUDA gives each block is plain static memory.
#pragma once

#include <math.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "gpu/kernel_emulator/runtime.h"
#include "gpu/kernel_emulator/threads.h"

#define __global__
#define __host__
#define __device__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
#define __shared__ static

struct alignas(8) uint2 {
  unsigned x, y;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
struct alignas(16) float4 {
  float x, y, z, w;
};

template <class T>
T __ldg(const T* address) {
  return *address;
}

inline int __clz(unsigned bits) { return bits == 0 ? 32 : __builtin_clz(bits); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }

// A thread is never interrupted, so these are atomic as they stand.
template <class T>
void atomicMin(T* target, T value) {
  *target = std::min(*target, value);
}
template <class T>
void atomicMax(T* target, T value) {
  *target = std::max(*target, value);
}
inline void atomicAdd(unsigned* target, unsigned value) { *target += value; }
inline void atomicAdd(unsigned long long* target, unsigned long long value) { *target += value; }
inline void atomicOr(unsigned* target, unsigned value) { *target |= value; }
