// Reading points, and the voxels that they are placed in.
#pragma once

#include <vector>

#include "cc/core/points/voxelize.h"
#include "cc/ops/grids/grid.h"

namespace tfso::ops {

// Reads a tensor that has either `shape`, with values that all axes share, or `shape` + [ndim].
// Returns the values of the second form. `forms` describes the two for the error message.
inline std::vector<double> PerAxis(const Tensor& tensor, const char* name, TensorShape shape,
                                   int ndim, const char* forms) {
  const bool shared = tensor.shape() == shape;
  shape.AddDim(ndim);
  TFSO_REQUIRE(shared || tensor.shape() == shape, "`", name, "` must be ", forms,
               " for each of the ", ndim, " axes, but has shape ", ShapeOf(tensor), ".");
  std::vector<double> values(shape.num_elements());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = Data<double>(tensor)[shared ? i / ndim : i];
  }
  return values;
}

inline int AxesOf(const Tensor& points) {
  if (points.dims() != 3) {
    RequireRank(points, "points", 2, "[points, axes] or [batch, points, axes]");
  }
  RequireNdim("points", points.dim_size(points.dims() - 1), points);
  return points.dim_size(points.dims() - 1);
}

// From input 1, `voxel_size`, and from `bounds`.
inline Voxels ReadVoxels(OpKernelContext* context, int ndim) {
  const Tensor* bounds = Optional(context, "bounds");
  return MakeVoxels(
      ndim, PerAxis(context->input(1), "voxel_size", {}, ndim, "one number, or one").data(),
      bounds ? PerAxis(*bounds, "bounds", {2}, ndim, "(low, high), each one number or one").data()
             : nullptr);
}

inline PointValues ValuesOf(const Tensor& points) {
  return {IsWide(points, tensorflow::DT_FLOAT, tensorflow::DT_DOUBLE), points.data()};
}

}  // namespace tfso::ops
