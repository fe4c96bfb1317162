// The int8 convolution's inner loops. Every instruction set gives the same bits.
#pragma once

#include "cc/cpu/simd/isa.h"
#include "cc/cpu/simd/word_tile.h"

namespace tfso::cpu {

struct Int8Loops {
  // The machine must have these instructions.
  static const Int8Loops& For(Int8Isa isa);

  int lanes;  // The sums in one vector.

  // Rounds [rows, channels] values to levels, and fills each row up with zeros. Returns whether any
  // is infinite or NaN, once scaled.
  bool (*quantize)(const float* values, int64_t rows, int64_t channels, const float* scale,
                   const float* zero_point, Rows<uint8_t> levels);
  // The inputs' bytes are from 0 to 127, and the weights' are signed.
  AccumulateWords<int32_t> accumulate;
  // Replaces each int32 in [rows, width] by the float sum * scale + bias. `bias` may be null.
  void (*dequantize)(float* sums, int64_t rows, int64_t width, const float* scale,
                     const float* bias);
};

}  // namespace tfso::cpu
