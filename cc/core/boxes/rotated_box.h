// Reading rotated boxes, and the simple shapes around them that rule out most pairs.
#pragma once

#include "cc/core/boxes/rotated_arithmetic.h"
#include "cc/core/float_values.h"

namespace tfso {

// A tensor of boxes, one to a row.
struct BoxRows {
  FloatValues values;
  int columns;

  // These two are for 5 or 7 columns. The first ignores any height.
  TFSO_SHARED RotatedBox<double> Footprint(int64_t row) const {
    const int64_t start = row * columns;
    const int64_t sizes = start + columns / 2;
    return boxes::MeasureRotated<double>({values[start], values[start + 1], 0, values[sizes],
                                          values[sizes + 1], 1, values[start + columns - 1]});
  }
  TFSO_SHARED RotatedBox<double> Rotated(int64_t row) const {
    if (columns == 5) return Footprint(row);
    const int64_t at = row * columns;
    return boxes::MeasureRotated<double>({values[at], values[at + 1], values[at + 2],
                                          values[at + 3], values[at + 4], values[at + 5],
                                          values[at + 6]});
  }
};

// The shapes below are this much too large, so that rounding never rules out a pair that meets.
constexpr double kSlack = 1 + 1e-12;

// Of the circle around a footprint.
TFSO_SHARED double RadiusOf(const RotatedBox<double>& box) {
  return std::sqrt(box.half_x * box.half_x + box.half_y * box.half_y) * kSlack;
}

// Whether two circles are apart, given the steps between their centres. False for NaN.
template <class Real>
TFSO_SHARED_INLINE bool AreApart(Real east, Real north, Real sum_of_radii) {
  return east * east + north * north > sum_of_radii * sum_of_radii;
}

// An axis-aligned rectangle, with its edges.
struct Bounds {
  double low[2], high[2];

  TFSO_SHARED bool Meets(const Bounds& other) const {
    // `&` evaluates all four, which is quicker than branching on each.
    return (low[0] <= other.high[0]) & (other.low[0] <= high[0]) & (low[1] <= other.high[1]) &
           (other.low[1] <= high[1]);
  }
};

TFSO_SHARED Bounds BoundsOf(const RotatedBox<double>& box) {
  const boxes::Reach<double> reach(box, box.cos, box.sin);
  const double margin = (std::abs(box.x) + std::abs(box.y) + reach.x + reach.y) * (kSlack - 1);
  const double x = reach.x + margin;
  const double y = reach.y + margin;
  return {{box.x - x, box.y - y}, {box.x + x, box.y + y}};
}

}  // namespace tfso
