// The inner loop of a convolution that multiplies bfloat16 as it is, and sums in float32.
#pragma once

#include "cc/cpu/simd/word_tile.h"

namespace tfso::cpu {

struct Bfloat16Loops {
  // The machine must have AVX-512's bfloat16 instructions. Null in a build for Arm.
  static const Bfloat16Loops* OfAvx512();

  int lanes;  // The sums in one vector.
  AccumulateWords<float> accumulate;
};

}  // namespace tfso::cpu
