// Reading points, and the voxels that they are placed in.
#pragma once

#include <vector>

#include "cc/core/points/voxelize.h"
#include "cc/ops/grids/grid.h"

namespace tfso::ops {

// Reads a tensor that has either `shape`, with values that all axes share, or `shape` + [ndim].
// Returns the values of the second form. `forms` describes the two for the error message.
inline std::vector<double> PerAxis(const TensorOf<double>& tensor, const Shape& shape, int ndim,
                                   const char* forms) {
  const bool shared = tensor.shape == shape;
  TFSO_REQUIRE(shared || tensor.shape == shape.FollowedBy(ndim), "`", tensor.name, "` must be ",
               forms, " for each of the ", ndim, " axes, but has shape ", tensor.shape.Text(), ".");
  std::vector<double> values(shape.count() * ndim);
  for (size_t i = 0; i < values.size(); ++i) values[i] = tensor.data()[shared ? i / ndim : i];
  return values;
}

inline int AxesOf(const Tensor& points) {
  if (points.rank() != 3) {
    RequireRank(points, "points", 2, "[points, axes] or [batch, points, axes]");
  }
  RequireNdim("points", points.shape[-1], points);
  return points.shape[-1];
}

// From the inputs `voxel_size` and `bounds`.
inline Voxels ReadVoxels(const Call& call, int ndim) {
  const auto bounds = call.Optional<double>("bounds");
  return MakeVoxels(
      ndim, PerAxis(call.Input<double>("voxel_size"), {}, ndim, "one number, or one").data(),
      bounds ? PerAxis(*bounds, {2}, ndim, "(low, high), each one number or one").data() : nullptr);
}

inline PointValues ValuesOf(const Tensor& points) {
  return {IsWide<float, double>(points), Floats(points).data()};
}

}  // namespace tfso::ops
