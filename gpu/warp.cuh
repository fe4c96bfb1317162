// Integer sums across a warp. All 32 lanes must call these together.
#pragma once

#include "gpu/launch.cuh"

namespace tfso::gpu {

constexpr int kLanes = 32;
constexpr unsigned kAllLanes = ~0u;

// Every lane gets the sum.
template <class Int>
__device__ Int WarpTotal(Int value) {
  TFSO_UNROLL_DEVICE for (int distance = 1; distance < kLanes; distance *= 2) {
    value += __shfl_xor_sync(kAllLanes, value, distance);
  }
  return value;
}

// The sum of this lane's value and those of the lanes before it.
template <class Int>
__device__ Int WarpRunningTotal(Int value) {
  TFSO_UNROLL_DEVICE for (unsigned distance = 1; distance < kLanes; distance *= 2) {
    const Int earlier = __shfl_up_sync(kAllLanes, value, distance);
    if (threadIdx.x % kLanes >= distance) value += earlier;
  }
  return value;
}

}  // namespace tfso::gpu
