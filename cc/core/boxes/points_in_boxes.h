// Finding the first box that holds each point.
//
// The footprint (0, 0, 4, 2, 0) holds the points (1, 0) and (2, 1), but not (0, 2).
#pragma once

#include <cfloat>
#include <cstdint>

#include "cc/core/boxes/rotated_box.h"
#include "cc/core/kernel.h"

namespace tfso {

struct Point {
  double x, y, z;
};

// As BoxRows::Rotated, except that a size may be infinite. Half of it is then the largest double,
// which holds every finite point and no other.
TFSO_SHARED RotatedBox<double> ReadHolder(const BoxRows& rows, int64_t row) {
  RotatedBox<double> box = rows.Rotated(row);
  const double x = rows.values[row * rows.columns];
  const bool is_placed =
      std::abs(x) + std::abs(box.y) + std::abs(box.z) + std::abs(box.yaw) < INFINITY;
  box.x = is_placed ? x : NAN;
  box.half_x = boxes::Lesser(box.half_x, DBL_MAX);
  box.half_y = boxes::Lesser(box.half_y, DBL_MAX);
  box.half_z = boxes::Lesser(box.half_z, DBL_MAX);
  return box;
}

// A box with no volume holds nothing, so padding does not claim a point at the origin.
TFSO_SHARED bool CanHold(const RotatedBox<double>& box) {
  return box.x == box.x && box.half_x > 0 && box.half_y > 0 && box.half_z > 0;
}

// For a box that CanHold. Its faces count as inside, and NaN as outside.
TFSO_SHARED bool Holds(const RotatedBox<double>& box, const Point& point) {
  const double east = point.x - box.x;
  const double north = point.y - box.y;
  return std::abs(point.z - box.z) <= box.half_z &&
         std::abs(east * box.cos + north * box.sin) <= box.half_x &&
         std::abs(north * box.cos - east * box.sin) <= box.half_y;
}

struct PointsInBoxesArgs {
  int64_t batch, point_count, box_count;  // The counts are for each sample. `box_count` fits int32.
  int axes;                               // 3, or for footprints also 2.
  FloatValues points;                     // [batch, point_count, axes]
  BoxRows boxes;                          // [batch, box_count, 5 or 7]
  int64_t* output;                        // [batch, point_count]: a box of that sample, or -1.

  // A footprint holds a point at any height.
  TFSO_SHARED Point PointAt(int64_t row) const {
    const int64_t at = row * axes;
    return {points[at], points[at + 1], boxes.columns == 7 ? points[at + 2] : 0};
  }
};

// Needs at least one point.
TFSO_KERNEL(void PointsInBoxes(Device& device, const PointsInBoxesArgs& args));

}  // namespace tfso
