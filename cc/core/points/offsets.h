// Each point's place in its voxel, from -0.5 to 0.5 along each axis.
//
// With voxels of 0.5, the points 0.25, 0.5 and -0.125 have the offsets 0, -0.5 and 0.25.
#pragma once

#include "cc/core/points/voxelize.h"

namespace tfso {

struct VoxelOffsetsArgs {
  int64_t count;
  int ndim;
  Voxels voxels;
  PointValues points;
  double* output;  // [count, ndim]: zeros for a point that has no voxel.

  // The voxel comes from the same code as in Voxelize, so the two agree for a point on a face.
  TFSO_SHARED void Write(int64_t row) const {
    double point[kMaxDims];
    int32_t cell[kMaxDims];
    for (int a = 0; a < ndim; ++a) point[a] = points[row * ndim + a];
    const bool is_kept = voxels.Place(point, ndim, cell) == Placement::kKept;
    for (int a = 0; a < ndim; ++a) {
      const double within = is_kept ? (point[a] - voxels.low[a]) / voxels.size[a] - cell[a] : 0.5;
      // The last voxel also takes what rounding has carried past it.
      output[row * ndim + a] = within < 1 ? within - 0.5 : 0.5;
    }
  }
};

TFSO_KERNEL(void VoxelOffsets(Device& device, const VoxelOffsetsArgs& args));

}  // namespace tfso
