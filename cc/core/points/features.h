// Moving features between points and their sites.
#pragma once

#include <cstdint>

#include "cc/core/dtype.h"
#include "cc/core/errors.h"
#include "cc/core/integers.h"

namespace tfso {

enum class Reduce { kSum, kMean, kMax, kFirst, kLast };

// Whether a site takes each value from just one of its points.
TFSO_SHARED bool Selects(Reduce reduce) {
  return reduce != Reduce::kSum && reduce != Reduce::kMean;
}

struct PointMap {
  DType dtype;
  int64_t points, sites, channels;
  const int64_t* site;  // [points]: a row, or -1. Not yet checked.
};

struct ReducePointsArgs {
  PointMap map;
  Reduce reduce;
  const void* values;  // [points, channels]
  void* output;        // [sites, channels]; zero for a site with no point.
};

struct ReducePointsGradArgs {
  PointMap map;
  Reduce reduce;
  const void* values;  // [points, channels]
  const void* grad;    // [sites, channels]
  void* output;        // [points, channels]
};

// The first maximum wins, and NaN is larger than any number.
template <class Real>
TFSO_SHARED bool Exceeds(Real value, Real best) {
  return (value > best) | ((value != value) & (best == best));
}

[[noreturn]] inline void RefuseSite(int64_t point, int64_t site, int64_t sites) {
  Refuse("`site` must hold -1 or a row of the grid, which has ", sites, " rows, but entry ", point,
         " is ", site, ".");
}

}  // namespace tfso
