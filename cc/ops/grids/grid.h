// Reading and writing the tensors of a grid.
#pragma once

#include <algorithm>

#include "cc/core/grids/grid.h"
#include "cc/ops/op.h"

namespace tfso::ops {

inline void RequireNdim(const char* name, int64_t ndim, const Tensor& tensor) {
  TFSO_REQUIRE(ndim >= 1 && ndim <= kMaxDims, "`", name,
               "` must have 1 to 6 spatial axes, but its shape ", tensor.shape.Text(), " gives ",
               ndim, ".");
}

// `least_batch` is -1 where the batch size may be left open.
inline GridShape ReadShape(const Tensor& tensor, int ndim, int least_batch = 0) {
  RequireShape(tensor, "shape", {1 + ndim}, "the batch and the axes of `coords`");
  const int32_t* values = TensorOf<int32_t>(tensor).data();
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
  RequireNdim(name, coords.shape[1] - 1, coords);
  RequireSiteCount(coords.shape[0]);
  return {TensorOf<int64_t>(coords).data(), coords.shape[0], ReadShape(shape, coords.shape[1] - 1)};
}

// From the inputs `coords` and `shape`.
inline Sites ReadSites(const Call& call, const char* name = "coords") {
  return ReadSites(name, call.Input("coords"), call.Input("shape"));
}

inline bool HaveSameExtents(const GridShape& first, const GridShape& other) {
  return std::equal(first.extent, first.extent + first.ndim, other.extent,
                    other.extent + other.ndim);
}

inline bool AreEqual(const GridShape& first, const GridShape& other) {
  return first.batch == other.batch && HaveSameExtents(first, other);
}

inline Floats ReadFeatures(const Call& call) {
  Floats features = call.FloatInput("features");
  RequireRank(features, "features", 2, "[sites, channels]");
  return features;
}

inline void RequireRowForEachSite(const Tensor& features, const Sites& sites) {
  RequireRank(features, "features", 2, "[sites, channels]");
  TFSO_REQUIRE(features.shape[0] == sites.count, "`features` must have a row for each of the ",
               sites.count, " sites in `coords`, but has ", features.shape[0], " rows.");
}

inline AllocateCoords CoordsOutput(Call& call, int index, int ndim) {
  return [&call, index, ndim](int64_t count) {
    return call.Output<int64_t>(index, {count, 1 + ndim});
  };
}

inline void WriteShape(Call& call, int index, const GridShape& shape) {
  int32_t* values = call.Output<int32_t>(index, {1 + shape.ndim});
  values[0] = static_cast<int32_t>(shape.batch);
  for (int a = 0; a < shape.ndim; ++a) values[1 + a] = static_cast<int32_t>(shape.extent[a]);
}

}  // namespace tfso::ops
