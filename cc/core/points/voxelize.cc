#include "cc/core/points/voxelize.h"

#include <cfloat>
#include <cmath>

namespace tfso {

Voxels MakeVoxels(int ndim, const double* voxel_size, const double* bounds) {
  Voxels voxels{};
  for (int a = 0; a < ndim; ++a) {
    TFSO_REQUIRE(std::isfinite(voxel_size[a]) && voxel_size[a] > 0,
                 "`voxel_size` must be positive and finite, but is ", Tuple(voxel_size, ndim), ".");
    voxels.size[a] = voxel_size[a];
    voxels.least[a] = -DBL_MAX;
    voxels.high[a] = INFINITY;
    voxels.last[a] = INT32_MAX;
    voxels.extent[a] = kUnbounded;
    if (!bounds) continue;

    const double low = bounds[a];
    const double high = bounds[ndim + a];
    voxels.low[a] = low;
    voxels.least[a] = low;
    voxels.high[a] = high;
    TFSO_REQUIRE(std::isfinite(low) && std::isfinite(high) && low < high,
                 "`bounds` must be finite, with low below high, but they are ", Tuple(bounds, ndim),
                 " and ", Tuple(bounds + ndim, ndim), ".");
    // 70.4 / 0.05 is a little over 1408 in binary, and must not become 1409.
    const double cells = (high - low) / voxel_size[a];
    const double nearest = std::round(cells);
    const double extent = std::abs(cells - nearest) <= 1e-6 * cells ? nearest : std::ceil(cells);
    TFSO_REQUIRE(extent <= INT32_MAX,
                 "Extents must be within int32, but `bounds` and `voxel_size` give ", extent,
                 " along axis ", a, ".");
    voxels.extent[a] = Max(1, static_cast<int64_t>(extent));
    voxels.last[a] = static_cast<int32_t>(voxels.extent[a] - 1);
  }
  return voxels;
}

void RefuseDistantPoint(int64_t index, const double* point, const Voxels& voxels, int ndim) {
  Refuse("Voxel positions must be within int32, but `points` row ", index, " is ",
         Tuple(point, ndim), " with `voxel_size` ", Tuple(voxels.size, ndim),
         ". Pass `bounds`, or shift the points.");
}

void RefuseDuplicate(int64_t first, int64_t second, const int32_t* cell, int ndim) {
  Refuse("With `reduce=\"unique\"` a duplicate is an error, but rows ", first, " and ", second,
         " share position ", Tuple(cell + 1, ndim), " of sample ", cell[0], ".");
}

}  // namespace tfso
