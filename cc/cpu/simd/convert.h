// Conversion between float32 and the 16-bit types.
#pragma once

#include <cstdint>

#include "cc/core/dtype.h"

namespace tfso::cpu {

struct ConvertLoops {
  // The loops for the chosen instruction set.
  static const ConvertLoops& Get();

  // `dtype` is float16 or bfloat16. Any other throws.
  void (*widen)(DType dtype, const void* halves, int64_t count, float* floats);
  void (*narrow)(DType dtype, const float* floats, int64_t count, void* halves);
};

}  // namespace tfso::cpu
