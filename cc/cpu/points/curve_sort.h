// Sorts each sample's real points along a curve, so that a run of them lies close together.
#pragma once

#include "cc/core/points/clouds.h"
#include "cc/cpu/device.h"

namespace tfso::cpu {

struct CurvePoint {
  // Its cell's place on the curve. Once it is sorted: how many of its sample's points come before
  // it, where queries do not count.
  uint32_t key;
  uint32_t row;
};

struct SortedClouds {
  Clouds clouds;
  // [clouds.count]. Each sample's real points stand at the start of its own rows.
  CurvePoint* points;
  int64_t* real_counts;  // [clouds.samples]

  CurvePoint* Of(int64_t sample) const { return points + clouds.Begin(sample); }
};

struct SortedJointly {
  SortedClouds points, queries;
};

// Equal points keep their order, and so do all points of more than kTreeAxes axes.
SortedJointly SortAlongCurve(Device& device, const JointClouds& clouds);

// Calls `body(sample)` for each sample, with several small ones in a task.
template <class Body>
void ForSamples(Device& device, const Clouds& clouds, Body body) {
  const int64_t grain = Max(1, kRowGrain / (clouds.count / clouds.samples + 1));
  device.ParallelRanges(clouds.samples, grain, [&](int64_t begin, int64_t end) {
    for (int64_t sample = begin; sample < end; ++sample) body(sample);
  });
}

}  // namespace tfso::cpu
