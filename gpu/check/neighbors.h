// The searches among points as Python functions. This is part of module.cc.
#pragma once

#include "cc/core/points/farthest_points.h"
#include "cc/core/points/gather_points.h"
#include "cc/core/points/neighbors.h"
#include "gpu/check/grid.h"

namespace tfso::gpu {

inline SampleRows RowsOf(const Array& values, const Array& splits) {
  return {values.shape[0], splits.size() - 1, splits.data<int64_t>()};
}

// A ragged batch: its points, and its splits.
inline Clouds CloudsOf(const Arrays& batch) {
  return {RowsOf(batch[0], batch[1]), batch[0].shape[1], batch[0].dtype == "float64",
          batch[0].data()};
}

// Returns the indices and the distances.
inline Arrays FindNeighbors(const Arrays& points, const Arrays& queries, int64_t k,
                            double squared_radius) {
  CheckDevice device;
  const Sizes shape{queries[0].shape[0], k};
  const Arrays results{Array(shape, "int64"), Array(shape, points[0].dtype)};
  NearestNeighbors(device,
                   {CloudsOf(points), CloudsOf(queries), points[0].data() == queries[0].data(), k,
                    squared_radius, results[0].data<int64_t>(), results[1].data()});
  return results;
}

inline Array TakeFarthest(const Arrays& points, int64_t count) {
  CheckDevice device;
  const Array indices({points[1].size() - 1, count}, "int64");
  FarthestPoints(device, CloudsOf(points), count, indices.data<int64_t>());
  return indices;
}

inline Array PointRows(const Arrays& points, const Arrays& indices, bool refuses) {
  CheckDevice device;
  const Array rows = indices[0].Like();
  FindPointRows(device,
                {RowsOf(points[0], points[1]), RowsOf(indices[0], indices[1]), indices[0].shape[1],
                 indices[0].data<int64_t>()},
                refuses, rows.data<int64_t>());
  return rows;
}

inline void DefineNeighborFunctions(pybind11::module_& m) {
  m.def("neighbors", FindNeighbors);
  m.def("farthest_points", TakeFarthest);
  m.def("point_rows", PointRows);
}

}  // namespace tfso::gpu
