// Finding a window's cells among sorted sites.
//
// A search compares whole rows of `coords`. A GPU fetches 32 bytes for any read, so that costs
// about what a 64-bit key would, and no launch is spent on making keys. On rows that are not sorted
// the answer is wrong, but nothing is read out of bounds.
#pragma once

#include "cc/core/grids/geometry.h"
#include "gpu/launch.cuh"

namespace tfso::gpu {

// A sample index and a position. Loops over it run to kMaxDims, so that it stays in registers.
struct Cell {
  int64_t sample;
  int64_t position[kMaxDims];
};

template <class Body>
__device__ __attribute__((always_inline)) inline void ForAxes(int ndim, Body body) {
  TFSO_UNROLL_DEVICE
  for (int a = 0; a < kMaxDims; ++a) {
    if (a < ndim) body(a);
  }
}

__device__ inline Cell CellAt(const Sites& sites, int64_t row) {
  const int64_t* coord = sites.Row(row);
  Cell cell{coord[0], {}};
  ForAxes(sites.shape.ndim, [&](int a) { cell.position[a] = coord[1 + a]; });
  return cell;
}

// Negative, zero or positive, as `a` sorts before, with or after `b`.
__device__ inline int Compare(const Cell& a, const Cell& b, int ndim) {
  int order = (a.sample > b.sample) - (a.sample < b.sample);
  ForAxes(ndim, [&](int axis) {
    const int64_t left = a.position[axis];
    const int64_t right = b.position[axis];
    if (order == 0) order = (left > right) - (left < right);
  });
  return order;
}

// A tap's place in the window, along each axis.
struct Tap {
  int along[kMaxDims];
};

__device__ inline Tap TapNumbered(const Geometry& geometry, int number) {
  Tap tap{};
  TFSO_UNROLL_DEVICE
  for (int a = kMaxDims - 1; a >= 0; --a) {
    if (a >= geometry.ndim) continue;
    const int size = int(geometry.axes[a].size);
    tap.along[a] = number % size;
    number /= size;
  }
  return tap;
}

// The fine cell under a tap of a coarse cell's window. For one tap, this keeps the cells' order.
__device__ inline Cell FineCell(const Geometry& geometry, Cell coarse, const Tap& tap) {
  ForAxes(geometry.ndim, [&](int a) {
    coarse.position[a] = geometry.axes[a].Fine(coarse.position[a], tap.along[a]);
  });
  return coarse;
}

// As PartitionPoint, in steps that double from `guess`. The cells of one window lie in nearby rows,
// so the last answer makes a good guess, and the rows around it are in the cache.
template <class IsBefore>
__device__ int64_t PartitionPointNear(int64_t guess, int64_t count, IsBefore is_before) {
  int64_t low = Min(guess, count);  // The answer is in [low, high].
  int64_t high = low;
  int64_t step = 1;
  while (high < count && is_before(high)) {
    low = high + 1;
    high = Min(count, high + step);
    step *= 2;
  }
  if (step == 1) {
    while (low > 0 && !is_before(low - 1)) {
      high = low - 1;
      low = Max(0, low - step);
      step *= 2;
    }
  }
  return low + PartitionPoint(high - low, [&](int64_t i) { return is_before(low + i); });
}

}  // namespace tfso::gpu
