// The int8 loops, for an instruction set that has defined what word_tile-inl.h needs.

#include "cc/cpu/simd/word_tile-inl.h"

bool Quantize(const float* values, int64_t rows, int64_t channels, const float* scale,
              const float* zero_point, Rows<uint8_t> levels) {
  int not_finite = 0;
  for (int64_t row = 0; row < rows; ++row) {
    const float* from = values + row * channels;
    uint8_t* to = levels.data + row * levels.stride;
    Store(uint32_t{0}, to + levels.stride - kInt8Group);
    TFSO_INDEPENDENT for (int64_t c = 0; c < channels; ++c) {
      float level = from[c] * scale[c] + zero_point[c];
      not_finite |= !(__builtin_fabsf(level) < INFINITY);
      level = level > 0 ? level : 0;
      level = level < kTopLevel ? level : kTopLevel;
      level += kRounder;
      to[c] = uint8_t(Load<uint32_t>(&level));
    }
  }
  return not_finite;
}

void Dequantize(float* sums, int64_t rows, int64_t width, const float* scale, const float* bias) {
  using V = Vector<float>;
  for (float* row = sums; row < sums + rows * width; row += width) {
    for (int64_t c = 0; c < width; c += kLanes<float>) {
      const V value = __builtin_convertvector(Load<Vector<Sum>>(row + c), V) * Load<V>(scale + c);
      Store(bias ? value + Load<V>(bias + c) : value, row + c);
    }
  }
}

constexpr Int8Loops kLoops = {kLanes<Sum>, Quantize, AccumulateWordRows, Dequantize};
