// Choosing the points that the check for rounding looks at.
#pragma once

#include "cc/core/points/voxelize.h"

namespace tfso::cpu {

// Takes those among every so many points for which `counts(point)` holds. Where it holds for few,
// as in a padded batch, it looks again more closely.
template <class Counts>
SampledPoints SamplePoints(PointValues points, int64_t count, int ndim, Counts counts) {
  const size_t most_values = Min(count, kMostSampledPoints) * ndim;
  SampledPoints values;
  values.reserve(most_values);
  for (int64_t stride = CeilDiv(count, kMostSampledPoints);; stride = CeilDiv(stride, 4)) {
    values.clear();
    for (int64_t point = 0; point < count && values.size() < most_values; point += stride) {
      if (!counts(point)) continue;
      for (int a = 0; a < ndim; ++a) values.push_back(points[point * ndim + a]);
    }
    if (stride <= 1 || values.size() >= most_values / 4) return values;
  }
}

}  // namespace tfso::cpu
