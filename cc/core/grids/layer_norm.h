// output = (x - mean) / sqrt(variance + epsilon) * scale + offset, with each row's own statistics.
//
// The row 1, 3 has mean 2 and variance 1. With epsilon 0, scales 5 and offsets 1 it becomes -4, 6.
//
// A kernel first subtracts the row's first value, so that a large common part costs no digits.
#pragma once

#include <cstdint>

#include "cc/core/dtype.h"
#include "cc/core/kernel.h"

namespace tfso {

// Vectors over channels are float64 for float64 features, and float32 otherwise.
struct RowNormalization {
  DType dtype;
  int64_t rows, channels;  // There is at least one channel.
  const void* x;           // [rows, channels]
  const void* scale;
  double epsilon;
};

// `output` may be `x`.
TFSO_KERNEL(void LayerNorm(Device& device, const RowNormalization& norm, const void* offset,
                           void* output));

struct LayerNormGradArgs {
  RowNormalization norm;
  const void* grad;
  void *x_grad, *scale_grad, *offset_grad;
};

TFSO_KERNEL(void LayerNormGrad(Device& device, const LayerNormGradArgs& args));

}  // namespace tfso
