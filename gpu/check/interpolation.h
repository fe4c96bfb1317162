// The kernels between points and sites as Python functions. This is part of module.cc.
#pragma once

#include "cc/core/points/blend.h"
#include "cc/core/points/features.h"
#include "cc/core/points/lookup.h"
#include "cc/core/points/modes.h"
#include "gpu/check/grid.h"

namespace tfso::gpu {

inline Array RowsAt(const Grid& grid, const Array& positions) {
  CheckDevice device;
  const Array rows({positions.shape[0]}, "int64");
  Lookup(device,
         {{SitesOf(grid), false}, rows.size(), positions.data<int64_t>(), rows.data<int64_t>()});
  return rows;
}

// With voxels of 1, anchored at their corners. Returns the rows, the weights, the output, and the
// gradients to the features and to the weights.
inline Arrays Interpolate(const Grid& grid, const Array& features, const Array& points,
                          const Array& samples, const Array& grad) {
  CheckDevice device;
  const int64_t count = points.shape[0];
  const int ndim = points.shape[1];
  const Array rows({count, 1 << ndim}, "int64");
  const Array weights(rows.shape, "float64");
  Corners(device, {{SitesOf(grid), false},
                   MakeVoxels(ndim, std::vector(ndim, 1.0).data(), nullptr),
                   0,
                   true,
                   0,
                   count,
                   {true, points.data()},
                   samples.data<int64_t>(),
                   0,
                   rows.data<int64_t>(),
                   weights.data<double>()});
  const Blend blend{features.type(),
                    count,
                    1 << ndim,
                    features.shape[0],
                    features.shape[1],
                    features.data(),
                    rows.data<int64_t>(),
                    weights.data<double>()};
  const Arrays results{rows, weights, grad.Like(), features.Like(), weights.Like()};
  BlendRows(device, blend, results[2].data());
  const PointMap map{blend.dtype, rows.size(), blend.sites, blend.channels, blend.rows};
  WeightedSums(device, {map, blend.corners, blend.weights, grad.data(), results[3].data()});
  BlendRowsWeightsGrad(device, blend, grad.data(), results[4].data<double>());
  return results;
}

// Of float32 points [P, D], with voxels of 1.
inline SampledPoints SamplePoints(const Array& points) {
  CheckDevice device;
  const int ndim = points.shape[1];
  CornersArgs args{};
  args.grid.sites.shape.ndim = ndim;
  args.voxels = MakeVoxels(ndim, std::vector(ndim, 1.0).data(), nullptr);
  args.count = args.points_per_sample = points.shape[0];
  args.points = {false, points.data()};
  return SampleWithinReach(device, args);
}

inline Array ModePoints(const Array& values, const Array& site, int64_t sites) {
  CheckDevice device;
  const Array winners({sites, values.shape[1]}, "int64");
  FindModes(device, {values.type(), site.size(), sites, values.shape[1], site.data<int64_t>()},
            values.data(), winners.data<int64_t>());
  return winners;
}

inline void DefineInterpolationFunctions(pybind11::module_& m) {
  m.def("lookup", RowsAt);
  m.def("interpolate", Interpolate);
  m.def("sample_within_reach", SamplePoints);
  m.def("mode_points", ModePoints);
}

}  // namespace tfso::gpu
