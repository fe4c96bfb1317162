// The inner loops over pairs of rotated boxes.
#pragma once

#include <cstdint>

#include "cc/core/boxes/rotated_box.h"

namespace tfso::cpu {

// The circle around a footprint, in float32, of which a vector holds twice as many. Its radius
// makes up for the rounding. `x` is NaN for a box that is not finite, which is then near every
// other.
struct Circle {
  float x, y, radius;

  explicit Circle(const RotatedBox<double>& box) : x(box.x), y(box.y) {
    const double exact = RadiusOf(box);
    radius = exact + (std::abs(box.x) + std::abs(box.y) + exact) * 0x1p-20;
  }
};

// A run of them, field by field.
struct Circles {
  const float* x;
  const float* y;
  const float* radius;
};

// Pair i is `first[0]`, or `first[i]` if they are aligned, with `second[chosen[i]]`.
struct RotatedRun {
  RotatedOverlap kind;
  bool aligned;
  double has_height;
  const RotatedBox<double>* first;
  const RotatedBox<double>* second;
  const uint32_t* chosen;
  int64_t count;
};

// The most circles that one call of `find_near` looks at.
constexpr int64_t kMostCircles = 2048;

struct RotatedLoops {
  // The loops for the chosen instruction set.
  static const RotatedLoops& Get();

  // Lists the circles that may meet `own`, and returns how many. `near` has room for
  // kMostCircles.
  int64_t (*find_near)(Circle own, Circles circles, int64_t count, uint32_t* near);
  void (*overlaps)(const RotatedRun& run, double* output);
};

}  // namespace tfso::cpu
