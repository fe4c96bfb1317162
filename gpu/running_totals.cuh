// A scan that computes its values and uses their totals on the spot. That saves the launches and
// the array which Accumulate needs before and after it.
#pragma once

#include "cc/core/grids/keys.h"
#include "gpu/launch.cuh"

namespace tfso::gpu {
namespace running_totals {

constexpr int kThreads = 256;
constexpr int kWarpThreads = 32;
constexpr int kValuesOfThread = 4;
constexpr int kTile = kThreads * kValuesOfThread;
// Every block adds up the totals of the bands before its own, so there must not be many.
#ifdef TFSO_EMULATED
constexpr int64_t kMostBands = 8;  // So that tests reach bands of several tiles.
#else
constexpr int64_t kMostBands = 1024;
#endif

__device__ inline uint64_t CappedSum(uint64_t a, uint64_t b) {
  return a + b < kMaxCells ? a + b : kMaxCells;
}

struct BlockTotals {
  uint64_t before;  // Of the threads before this one.
  uint64_t all;
};

// Every thread of the block must call it.
__device__ inline BlockTotals AddOverBlock(uint64_t own) {
  __shared__ uint64_t warp_totals[kThreads / kWarpThreads];
  const int lane = threadIdx.x % kWarpThreads;
  const int warp = threadIdx.x / kWarpThreads;
  uint64_t through = own;
  for (int distance = 1; distance < kWarpThreads; distance *= 2) {
    const uint64_t earlier = __shfl_up_sync(~0u, through, distance);
    if (lane >= distance) through = CappedSum(through, earlier);
  }
  const uint64_t through_previous = __shfl_up_sync(~0u, through, 1);
  if (lane == kWarpThreads - 1) warp_totals[warp] = through;
  __syncthreads();
  BlockTotals totals{lane == 0 ? 0 : through_previous, 0};
  for (int w = 0; w < kThreads / kWarpThreads; ++w) {
    if (w == warp) totals.before = CappedSum(totals.before, totals.all);
    totals.all = CappedSum(totals.all, warp_totals[w]);
  }
  __syncthreads();  // So that a later call may write `warp_totals`.
  return totals;
}

// A block takes one band of consecutive indices.
template <class ValueOf, class Use>
struct Params {
  int64_t count, band_length;
  ValueOf value_of;
  Use use;
  uint64_t* band_totals;  // Of all bands but the last.

  __device__ int64_t begin() const { return blockIdx.x * band_length; }
  __device__ int64_t end() const { return Min(count, begin() + band_length); }
};

template <class Scan>
__global__ void __launch_bounds__(kThreads) TotalBand(Scan scan) {
  uint64_t own = 0;
  for (int64_t i = scan.begin() + threadIdx.x; i < scan.end(); i += kThreads) {
    own = CappedSum(own, scan.value_of(i));
  }
  const uint64_t total = AddOverBlock(own).all;
  if (threadIdx.x == 0) scan.band_totals[blockIdx.x] = total;
}

template <class Scan>
__global__ void __launch_bounds__(kThreads) ScanBand(Scan scan) {
  uint64_t carried = 0;
  if (blockIdx.x > 0) {
    for (unsigned band = threadIdx.x; band < blockIdx.x; band += kThreads) {
      carried = CappedSum(carried, scan.band_totals[band]);
    }
    carried = AddOverBlock(carried).all;
  }
  for (int64_t tile = scan.begin(); tile < scan.end(); tile += kTile) {
    const int64_t first = tile + threadIdx.x * kValuesOfThread;
    uint64_t values[kValuesOfThread];
    uint64_t own = 0;
    TFSO_UNROLL_DEVICE
    for (int k = 0; k < kValuesOfThread; ++k) {
      values[k] = first + k < scan.end() ? scan.value_of(first + k) : 0;
      own = CappedSum(own, values[k]);
    }
    const BlockTotals totals = AddOverBlock(own);
    uint64_t before = CappedSum(carried, totals.before);
    TFSO_UNROLL_DEVICE
    for (int k = 0; k < kValuesOfThread; ++k) {
      const uint64_t through = CappedSum(before, values[k]);
      if (first + k < scan.end()) scan.use(first + k, before, through);
      before = through;
    }
    carried = CappedSum(carried, totals.all);
  }
}

}  // namespace running_totals

// Calls `use(i, before, through)` for every i below `count`, in no order, with the totals of
// `value_of` without and with i. They stop growing at kMaxCells, which no value may exceed. `use`
// must not change any value. Two launches, or one for up to 1,024 values.
template <class ValueOf, class Use>
void WithRunningTotals(Device& device, int64_t count, ValueOf value_of, Use use) {
  using Scan = running_totals::Params<ValueOf, Use>;
  if (count == 0) return;
  const int64_t band_length =
      RoundUp(CeilDiv(count, running_totals::kMostBands), running_totals::kTile);
  const int64_t bands = CeilDiv(count, band_length);
  const Scan scan{count, band_length, value_of, use, device.Scratch<uint64_t>(bands - 1)};
  Launch(device, running_totals::TotalBand<Scan>, bands - 1, running_totals::kThreads, scan);
  Launch(device, running_totals::ScanBand<Scan>, bands, running_totals::kThreads, scan);
}

}  // namespace tfso::gpu
