// Finding the sites at given positions (Lookup), and around given points (Corners).
//
// On one axis, take sites at 2, 3 and 7. Lookup gives the positions 7, 4 and 2 the rows 2, -1 and
// 0. With voxels of 1 and values at their low corners, Corners gives the point 3.25 the rows 1 and
// -1, with the weights 0.75 and 0. Normalized, they are 1 and 0.
#pragma once

#include <cmath>

#include "cc/core/points/voxelize.h"

namespace tfso {

struct SearchedSites {
  Sites sites;
  // The caller knows that they keep the rules, so a kernel may skip its check. If they do not, rows
  // may be wrong, but nothing is read or written out of bounds.
  bool are_checked;
};

// The row of `cell`, or -1. `at` is the number of rows that sort before it.
TFSO_SHARED int64_t RowIfAt(const Sites& sites, const int64_t* cell, int64_t at) {
  const bool found = at < sites.count && CompareSites(sites.Row(at), cell, sites.shape.ndim) == 0;
  return found ? at : -1;
}

struct LookupArgs {
  SearchedSites grid;
  int64_t count;
  const int64_t* positions;  // [count, 1 + ndim], with any values and in any order.
  int64_t* rows;             // [count]: a row, or -1.
};

// A GPU waits once, unless the sites are already checked.
TFSO_KERNEL(void Lookup(Device& device, const LookupArgs& args));

// A point has 2^ndim corners: the cells whose values lie around it. They are numbered with the last
// axis running fastest.
struct CornersArgs {
  SearchedSites grid;
  Voxels voxels;
  double anchor;  // Where in its voxel a site's value lies: 0 is the low corner, 0.5 the centre.
  bool normalize;
  double epsilon;  // Added to the sum that weights are normalized by.
  int64_t count;
  PointValues points;
  const int64_t* samples;  // [count], or null if each sample has `points_per_sample`.
  int64_t points_per_sample;
  int64_t* rows;    // [count, corners]: a row, or -1.
  double* weights;  // [count, corners]: 0 where the row is -1.

  TFSO_SHARED int ndim() const { return grid.sites.shape.ndim; }
  TFSO_SHARED int corners() const { return 1 << ndim(); }
  TFSO_SHARED static int StepOf(int corner, int axis, int ndim) {
    return corner >> (ndim - 1 - axis) & 1;
  }

  // Writes the sample index and position of a point's corner 0, and how far past it the point is
  // along each axis. A point that is not finite, or is beyond every grid, gets sample -1.
  TFSO_SHARED void Locate(int64_t point, int ndim, int64_t* cell, double* fraction) const {
    cell[0] = samples ? samples[point] : Division(point, points_per_sample).quotient;
    for (int a = 0; a < ndim; ++a) {
      double scaled = (points[point * ndim + a] - voxels.low[a]) / voxels.size[a] - anchor;
      if (!(std::fabs(scaled) < 0x1p32)) {
        cell[0] = -1;
        scaled = 0;
      }
      // This is floor(), which is a library call on x86 processors without SSE4.
      const int64_t truncated = static_cast<int64_t>(scaled);
      cell[1 + a] = truncated - (scaled < truncated);
      fraction[a] = scaled - cell[1 + a];
    }
  }

  // Whether a point is finite, and near enough for some grid to reach.
  TFSO_SHARED bool IsWithinReach(int64_t point) const {
    int64_t cell[1 + kMaxDims];
    double fraction[kMaxDims];
    Locate(point, ndim(), cell, fraction);
    return cell[0] >= 0;
  }

  // Writes a point's weights, once its rows are known.
  TFSO_SHARED void Weigh(int64_t point, int ndim, const double* fraction) const {
    const int64_t first = point << ndim;
    double total = 0;
    for (int corner = 0; corner < 1 << ndim; ++corner) {
      double weight = rows[first + corner] >= 0;
      for (int a = 0; a < ndim; ++a) {
        weight *= StepOf(corner, a, ndim) ? fraction[a] : 1 - fraction[a];
      }
      weights[first + corner] = weight;
      total += weight;
    }
    if (!normalize || total == 0) return;
    for (int corner = 0; corner < 1 << ndim; ++corner) weights[first + corner] /= total + epsilon;
  }
};

// A GPU waits once, unless the sites are already checked.
TFSO_KERNEL(void Corners(Device& device, const CornersArgs& args));

// Some of the points that are within reach, for RequireUnrounded. A GPU waits once.
TFSO_KERNEL(SampledPoints SampleWithinReach(Device& device, const CornersArgs& args));

}  // namespace tfso
