#include "cc/core/points/lookup.h"

#include "gpu/grids/search.cuh"

namespace tfso::gpu {
namespace {

// The row of `cell`, or -1. `at` is the number of rows that sort before it.
__device__ int64_t RowIfAt(const Sites& sites, const int64_t* cell, int64_t at) {
  const bool found = at < sites.count && CompareSites(sites.Row(at), cell, sites.shape.ndim) == 0;
  return found ? at : -1;
}

}  // namespace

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

}  // namespace tfso::gpu
