// Reading and writing the tensors of a grid.
#pragma once

#include "cc/core/grids/grid.h"
#include "cc/ops/kernel.h"

namespace tfso::ops {

inline void RequireNdim(const char* name, int64_t ndim, const Tensor& tensor) {
  TFSO_REQUIRE(ndim >= 1 && ndim <= kMaxDims, "`", name,
               "` must have 1 to 6 spatial axes, but its shape ", ShapeOf(tensor), " gives ", ndim,
               ".");
}

// `least_batch` is -1 where the batch size may be left open.
inline GridShape ReadShape(const Tensor& tensor, int ndim, int least_batch = 0) {
  RequireShape(tensor, "shape", {1 + ndim}, "the batch and the axes of `coords`");
  const int32_t* values = Data<int32_t>(tensor);
  GridShape shape{ndim, values[0], {}};
  bool valid = shape.batch >= least_batch;
  for (int a = 0; a < ndim; ++a) {
    shape.extent[a] = values[1 + a];
    if (shape.extent[a] < kUnbounded) valid = false;
  }
  TFSO_REQUIRE(
      valid,
      "`shape` must be a batch size and then extents, each at least 0 or -1 for an unbounded "
      "axis, but is ",
      Tuple(values, 1 + ndim), ".");
  return shape;
}

inline Sites ReadSites(const char* name, const Tensor& coords, const Tensor& shape) {
  RequireRank(coords, name, 2, "[sites, 1 + axes]");
  RequireNdim(name, coords.dim_size(1) - 1, coords);
  RequireSiteCount(coords.dim_size(0));
  return {Data<int64_t>(coords), coords.dim_size(0), ReadShape(shape, coords.dim_size(1) - 1)};
}

inline void RequireRowForEachSite(const Tensor& features, const Sites& sites) {
  RequireRank(features, "features", 2, "[sites, channels]");
  TFSO_REQUIRE(features.dim_size(0) == sites.count, "`features` must have a row for each of the ",
               sites.count, " sites in `coords`, but has ", features.dim_size(0), " rows.");
}

template <class Device>
AllocateCoords CoordsOutput(Device& device, int index, int ndim) {
  return [&device, index, ndim](int64_t count) {
    return Data<int64_t>(device.Output(index, {count, 1 + ndim}));
  };
}

template <class Device>
void WriteShape(Device& device, int index, const GridShape& shape) {
  int32_t* values = Data<int32_t>(device.Output(index, {1 + shape.ndim}));
  values[0] = static_cast<int32_t>(shape.batch);
  for (int a = 0; a < shape.ndim; ++a) values[1 + a] = static_cast<int32_t>(shape.extent[a]);
}

// Sets the `coords` and `shape` outputs, which stand side by side, in a shape function.
inline void InferSites(InferenceContext* c, int index, DimensionHandle rows,
                       DimensionHandle columns) {
  c->set_output(index, c->Matrix(rows, columns));
  c->set_output(index + 1, c->Vector(columns));
}

}  // namespace tfso::ops
