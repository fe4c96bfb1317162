// A thread owns one output value, and merges its inputs in tap order.
#include "cc/core/grids/pool.h"
#include "cc/core/long_sum.h"
#include "cc/core/reduce.h"
#include "gpu/launch.cuh"

namespace tfso::gpu {
namespace {

// Calls `body(input row)` for the inputs of one output row, and returns how many there were.
template <class Body>
__device__ int64_t ForMembers(const Table& table, int64_t output, Body body) {
  int64_t active = 0;
  for (int64_t tap = 0; tap < table.taps; ++tap) {
    const uint32_t row = table.entries[tap * table.outputs + output];
    if (row < table.inputs) {
      body(row);
      ++active;
    }
  }
  return active;
}

// The input row of the first maximum, or kAbsent.
template <class T>
__device__ uint32_t Winner(const Windows& windows, const T* values, const Division& at) {
  uint32_t winner = kAbsent;
  RealOf<T> best = 0;
  ForMembers(windows.table, at.quotient, [&](uint32_t row) {
    const RealOf<T> value(values[row * windows.channels + at.remainder]);
    if (winner == kAbsent || Exceeds(value, best)) {
      winner = row;
      best = value;
    }
  });
  return winner;
}

template <class T, class Real = RealOf<T>>
void Merge(Device& device, PoolArgs args) {
  const Windows windows = args.windows;
  const T* features = static_cast<const T*>(args.features);
  const T* ranked_by = args.ranked_by ? static_cast<const T*>(args.ranked_by) : features;
  ForEach(device, windows.table.outputs * windows.channels, [=] __device__(int64_t i) {
    const Division at(i, windows.channels);
    T& output = static_cast<T*>(args.output)[i];
    if (windows.pooling == Pooling::kMax) {
      const uint32_t row = Winner(windows, ranked_by, at);
      output = row == kAbsent ? T(0.0f) : features[row * windows.channels + at.remainder];
      return;
    }
    LongSum<Real> sum;
    const int64_t active = ForMembers(windows.table, at.quotient, [&](uint32_t row) {
      sum.Add(Real(features[row * windows.channels + at.remainder]));
    });
    output = T(sum.DividedBy(windows.Divisor(active)));
  });
}

template <class T, class Real = RealOf<T>>
void Distribute(Device& device, PoolGradArgs args) {
  const Windows windows = args.windows;
  const bool selects = windows.pooling == Pooling::kMax;
  // A winner for each output value, or a divisor for each output row.
  const int64_t width = selects ? windows.channels : 1;
  uint32_t* notes = device.Scratch<uint32_t>(windows.table.outputs, width);
  ForEach(device, windows.table.outputs * width, [=] __device__(int64_t i) {
    notes[i] = selects ? Winner(windows, static_cast<const T*>(args.features), Division(i, width))
                       : windows.Divisor(ForMembers(windows.table, i, [](uint32_t) {}));
  });
  ForEach(device, windows.table.inputs * windows.channels, [=] __device__(int64_t i) {
    const Division at(i, windows.channels);
    LongSum<Real> sum;
    ForMembers(args.reversed(), at.quotient, [&](uint32_t row) {
      const Real grad(static_cast<const T*>(args.grad)[row * windows.channels + at.remainder]);
      if (!selects) {
        sum.Add(grad / notes[row]);
      } else if (notes[row * width + at.remainder] == at.quotient) {
        sum.Add(grad);
      }
    });
    static_cast<T*>(args.output)[i] = T(sum.Total());
  });
}

}  // namespace

void Pool(Device& device, const PoolArgs& args) {
  WithType(args.windows.dtype, [&](auto zero) { Merge<decltype(zero)>(device, args); });
}

void PoolGrad(Device& device, const PoolGradArgs& args) {
  WithType(args.windows.dtype, [&](auto zero) { Distribute<decltype(zero)>(device, args); });
}

}  // namespace tfso::gpu
