// The convolution on processors that multiply bfloat16 without widening it first.
#pragma once

#include "cc/core/grids/sparse_conv.h"
#include "cc/cpu/device.h"
#include "cc/cpu/simd/bfloat16_conv.h"

namespace tfso::cpu {

// The instruction reads input channels in pairs.
inline bool SuitsBfloat16Products(const SparseConvArgs& args) {
  return args.dtype == DType::kBFloat16 && args.layout.group_inputs % 2 == 0 &&
         args.fused_multiply_add;
}

// The table must have outputs.
void ConvolveBfloat16(Device& device, const SparseConvArgs& args, const Bfloat16Loops& simd);

}  // namespace tfso::cpu
