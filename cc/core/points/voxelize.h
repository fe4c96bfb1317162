// Finding the sites of points (Voxelize) and of integer positions (FromCoords).
//
// With voxels of 0.5, the points 0.7, -0.2, 0.9 and NaN fall in voxels 1, -1, 1 and none. So
// `coords` is (0, -1), (0, 1), and `site` is 1, 0, 1, -1.
#pragma once

#include <cstdint>
#include <vector>

#include "cc/core/grids/grid.h"
#include "cc/core/integers.h"
#include "cc/core/kernel.h"

namespace tfso {

// What both ops are given and return.
struct SiteSearch {
  int64_t points;
  const bool* mask;  // [points], or null.
  bool unique;       // Two points on one site are an error.
  GridShape shape;
  int64_t* site;  // [points]: each point's row, or -1.
  AllocateCoords allocate_coords;
};

enum class Placement { kKept, kDropped, kBeyondInt32 };

struct Voxels {
  double size[kMaxDims];
  double low[kMaxDims];                    // The corner of voxel 0.
  double least[kMaxDims], high[kMaxDims];  // Points in [least, high) are kept.
  int32_t last[kMaxDims];                  // The highest voxel.
  int64_t extent[kMaxDims];

  // Writes the voxel of a point that is kept to `cell`.
  TFSO_SHARED Placement Place(const double* point, int ndim, int32_t* cell) const {
    bool fits = true;
    for (int a = 0; a < ndim; ++a) {
      if (!(point[a] >= least[a] && point[a] < high[a])) return Placement::kDropped;
      const double scaled = (point[a] - low[a]) / size[a];
      if (scaled >= -0x1p31 && scaled < 0x1p31) {
        // This is floor(), which is a library call on x86 processors without SSE4.
        const int32_t truncated = static_cast<int32_t>(scaled);
        const int32_t voxel = scaled < truncated ? truncated - 1 : truncated;
        // Rounding can carry a point just below `high` past the last voxel.
        cell[a] = voxel < last[a] ? voxel : last[a];
      } else {
        fits = false;
      }
    }
    return fits ? Placement::kKept : Placement::kBeyondInt32;
  }
};

// `voxel_size` has one value an axis. `bounds` is null, or the low corner and then the high one.
Voxels MakeVoxels(int ndim, const double* voxel_size, const double* bounds);

// The coordinates of float32 or float64 points, as a flat array.
struct PointValues {
  bool is_double;
  const void* data;  // [points, ndim]

  TFSO_SHARED double operator[](int64_t index) const {
    return is_double ? static_cast<const double*>(data)[index]
                     : static_cast<const float*>(data)[index];
  }
};

struct VoxelizeArgs {
  SiteSearch search;
  Voxels voxels;
  PointValues points;
  const int64_t* row_splits;  // [batch + 1], in host memory and checked. Null unless it is ragged.
};

// Some of the points that were kept, spread over all of them: [count, ndim], in host memory.
using SampledPoints = std::vector<double>;
constexpr int64_t kMostSampledPoints = 2048;

// Returns points for RoundingWarning to look at. A GPU waits twice.
TFSO_KERNEL(SampledPoints Voxelize(Device& device, const VoxelizeArgs& args));

struct IntegerPoints {
  const void* coords;  // [points, 1 + ndim], or [points, ndim] in a padded batch.
  bool is_int64;
  int64_t points_per_sample;  // 0 unless it is a padded batch.

  // Reads one point as a sample index and a position.
  TFSO_SHARED void Read(int64_t point, int ndim, int64_t* row) const {
    const bool padded = points_per_sample > 0;
    if (padded) row[0] = point / points_per_sample;
    const int columns = padded ? ndim : 1 + ndim;
    int64_t* to = padded ? row + 1 : row;
    for (int c = 0; c < columns; ++c) {
      const int64_t at = point * columns + c;
      to[c] = is_int64 ? static_cast<const int64_t*>(coords)[at]
                       : static_cast<const int32_t*>(coords)[at];
    }
  }
};

struct FromCoordsArgs {
  SiteSearch search;
  IntegerPoints points;
};

// Returns one more than the largest sample index of a point that was kept. A GPU waits twice.
TFSO_KERNEL(int64_t FromCoords(Device& device, const FromCoordsArgs& args));

[[noreturn]] void RefuseDistantPoint(int64_t index, const double* point, const Voxels& voxels,
                                     int ndim);
[[noreturn]] void RefuseDuplicate(int64_t first, int64_t second, const int32_t* cell, int ndim);

}  // namespace tfso
