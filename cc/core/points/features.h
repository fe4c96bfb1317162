// Moving features between points and their sites.
//
// With values 1, 5, 3, 9 and `site` 1, 0, 1, -1, the two rows of the grid get 5, 4 from kSum, 5, 2
// from kMean and 5, 1 from kFirst. The last point is left out.
#pragma once

#include <cstdint>

#include "cc/core/dtype.h"
#include "cc/core/errors.h"
#include "cc/core/integers.h"
#include "cc/core/kernel.h"
#include "cc/core/reduce.h"

namespace tfso {

struct PointMap {
  DType dtype;
  int64_t points, sites, channels;
  const int64_t* site;  // [points]: a row, or -1. Not yet checked.
};

// Refuses the first `site` that is neither a row nor -1. A GPU waits once.
TFSO_KERNEL(void CheckPointSites(Device& device, const PointMap& map));

struct ReducePointsArgs {
  PointMap map;
  Reduce reduce;
  const void* values;  // [points, channels]
  void* output;        // [sites, channels]; zero for a site with no point.
};

// Merges each site's points in their given order. The CPU refuses a `site` out of range. A GPU,
// which would have to wait to do so, takes it as -1.
TFSO_KERNEL(void ReducePoints(Device& device, const ReducePointsArgs& args));

struct WeightedSumsArgs {
  PointMap map;           // Each of its points is one corner of a row of `values`.
  int64_t corners;        // At least 1.
  const double* weights;  // [map.points]
  const void* values;     // [map.points / corners, channels]
  void* output;           // [sites, channels]
};

// As ReducePoints with kSum, where point i has the values weights[i] * values[i / corners].
TFSO_KERNEL(void WeightedSums(Device& device, const WeightedSumsArgs& args));

struct ReducePointsGradArgs {
  PointMap map;
  Reduce reduce;
  const void* values;  // [points, channels]
  const void* grad;    // [sites, channels]
  void* output;        // [points, channels]
};

TFSO_KERNEL(void ReducePointsGrad(Device& device, const ReducePointsGradArgs& args));

// Copies `site`, with -1 for all but the first `most` points of each site. It does not use the
// map's `dtype` and `channels`, and treats a `site` out of range as ReducePoints does.
TFSO_KERNEL(void FirstPoints(Device& device, const PointMap& map, int64_t most, int64_t* output));

[[noreturn]] inline void RefuseSite(int64_t point, int64_t row, int64_t sites) {
  Refuse("`site` must hold -1 or a row of the grid, which has ", sites, " rows, but entry ", point,
         " is ", row, ".");
}

}  // namespace tfso
