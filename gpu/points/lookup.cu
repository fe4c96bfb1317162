#include "cc/core/points/lookup.h"

#include "gpu/grids/search.cuh"
#include "gpu/running_totals.cuh"

namespace tfso::gpu {

void Lookup(Device& device, const LookupArgs& given) {
  const LookupArgs args = given;
  if (!args.grid.are_checked) CheckSites(device, "coords", args.grid.sites);
  ForEach(device, args.count, [=] __device__(int64_t i) {
    const Sites& sites = args.grid.sites;
    const int64_t* cell = args.positions + i * (1 + sites.shape.ndim);
    args.rows[i] = RowIfAt(sites, cell, sites.RowsBefore(cell));
  });
}

void Corners(Device& device, const CornersArgs& given) {
  const CornersArgs args = given;
  if (!args.grid.are_checked) CheckSites(device, "coords", args.grid.sites);
  ForEach(device, args.count, [=] __device__(int64_t point) {
    const Sites& sites = args.grid.sites;
    const int ndim = args.ndim();
    int64_t low[1 + kMaxDims];
    double fraction[kMaxDims];
    args.Locate(point, ndim, low, fraction);
    // Corners come in sorted order, so each search starts where the one before it ended.
    int64_t at = sites.RowsBefore(low);
    for (int corner = 0; corner < args.corners(); ++corner) {
      int64_t cell[1 + kMaxDims] = {low[0]};
      for (int a = 0; a < ndim; ++a) cell[1 + a] = low[1 + a] + args.StepOf(corner, a, ndim);
      at = PartitionPointNear(at, sites.count, [&](int64_t row) {
        return CompareSites(sites.Row(row), cell, ndim) < 0;
      });
      args.rows[point * args.corners() + corner] = RowIfAt(sites, cell, at);
    }
    args.Weigh(point, ndim, fraction);
  });
}

SampledPoints SampleWithinReach(Device& device, const CornersArgs& given) {
  const CornersArgs args = given;
  if (args.count == 0) return {};
  // The list of the points within reach, and after it their number.
  int64_t* reached = device.Scratch<int64_t>(args.count + 1);
  WithRunningTotals(
      device, args.count,
      [=] __device__(int64_t point) { return args.IsWithinReach(point) ? 1u : 0u; },
      [=] __device__(int64_t point, uint64_t before, uint64_t through) {
        if (through > before) reached[before] = point;
        if (point == args.count - 1) reached[args.count] = through;
      });

  // NaN fills up a short sample, so that one download brings it and tells its length.
  const int64_t most = Min(args.count, kMostSampledPoints);
  SampledPoints values(most * args.ndim());
  double* sampled = device.Scratch<double>(values.size());
  ForEach(device, most, [=] __device__(int64_t i) {
    const int64_t total = reached[args.count];
    const int64_t place = total <= most ? i : i * total / most;
    const int ndim = args.ndim();
    for (int a = 0; a < ndim; ++a) {
      sampled[i * ndim + a] = place < total ? args.points[reached[place] * ndim + a] : NAN;
    }
  });
  device.Download(values.data(), sampled, values.size() * sizeof(double));
  while (!values.empty() && std::isnan(values.back())) values.pop_back();
  return values;
}

}  // namespace tfso::gpu
