// The inner loop of interpolation.
#pragma once

#include <cstdint>

#include "cc/core/points/blend.h"

namespace tfso::cpu {

template <class Real>
struct BlendLoops {
  // The loops for the chosen instruction set.
  static const BlendLoops& Get();

  // Writes the output rows of `count` points from `first` on. `features` stands for the blend's.
  void (*blend)(const Blend& blend, const Real* features, int64_t first, int64_t count, Real* sums);
};

}  // namespace tfso::cpu
