// A convolution in integers. Each input becomes a level from 0 to 127, and the products of levels
// and int8 weights are summed exactly:
//
//   level = round(clamp(x * input_scale + zero_point, 0, 127))
//   output[o] = output_scale * sum over taps t of (level[table[t][o]] - zero_point) @ kernel[t] +
//   bias
//
// With input_scale 10 and zero_point 0, the inputs 0.52 and 20 become 5 and 127. The weights 2 and
// 1 and output_scale 0.1 then give 13.7.
//
// An input that is infinite or NaN has no level. It is multiplied as it is, so it reaches the same
// outputs as in a float convolution.
//
// Levels have 7 bits because AVX2 adds two products in 16 bits, which 8-bit ones could overflow.
#pragma once

#include <cmath>
#include <cstdint>

#include "cc/core/grids/batch_norm.h"
#include "cc/core/grids/table.h"
#include "cc/core/kernel.h"

namespace tfso {

constexpr int kTopLevel = 127;
// The input channels whose weights lie side by side, as the dot-product instructions read them.
constexpr int kInt8Group = 4;
// With more products than this in one sum, int32 could overflow.
constexpr int64_t kMaxInt8Products = 1 << 17;

struct Int8ConvArgs {
  Table table;
  const uint32_t* order;  // As in SparseConvArgs.
  int64_t inputs, outputs;
  const float* features;      // [table.inputs, inputs]
  const int8_t* kernel;       // [taps, groups(), outputs, kInt8Group]
  const float* input_scale;   // [inputs]
  const int8_t* zero_point;   // [inputs]. A negative one counts as 0.
  const float* output_scale;  // [outputs]
  const float* bias;          // [outputs], or null.
  float* output;              // [table.outputs, outputs]
  const Normalization* then;  // These two are as in SparseConvArgs.
  const float* residual;

  TFSO_SHARED int64_t groups() const { return (inputs + kInt8Group - 1) / kInt8Group; }

  TFSO_SHARED int8_t Weight(int64_t tap, int64_t input, int64_t output) const {
    return kernel[((tap * groups() + input / kInt8Group) * outputs + output) * kInt8Group +
                  input % kInt8Group];
  }
};

// `scaled` is the feature times its scale. A finite feature is clamped even if that has overflowed.
TFSO_SHARED bool HasLevel(float feature, float scaled) {
  return std::abs(feature) < INFINITY && scaled == scaled;
}

// Adding this to a small float rounds it to a whole number, which the sum's low bits then hold.
constexpr float kRounder = 0x1p23f;

// Every CPU gives the same bits. So does a GPU from sm_75 on, while its sums stay below 2^24.
TFSO_KERNEL(void Int8Conv(Device& device, const Int8ConvArgs& args));

}  // namespace tfso
