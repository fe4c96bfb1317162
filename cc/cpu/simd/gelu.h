// GELU's inner loops, for float32. A value's result has the same bits wherever it lies, and with
// every instruction set.
#pragma once

#include <cstdint>

namespace tfso::cpu {

// `output` may be an input.
struct GeluLoops {
  // The loops for the chosen instruction set.
  static const GeluLoops& Get();

  void (*forward)(const float* x, int64_t count, float* output);
  void (*backward)(const float* x, const float* grad, int64_t count, float* output);
};

}  // namespace tfso::cpu
