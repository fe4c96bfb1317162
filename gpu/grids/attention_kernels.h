// The two families of kernels behind PatchAttention and its gradient. There is at least one site.
//
// The `Mma` kernels use tensor cores. The `Plain` ones multiply exactly, in any dtype, for heads of
// any size and on any GPU.
#pragma once

#include "cc/core/grids/attention.h"

namespace tfso::gpu {

// A head's sums and its own rows must fit in a warp's registers.
constexpr int kMostMmaDepth = 64;

void MmaAttention(Device& device, const Attention& attention, void* output, void* log_sums);
void PlainAttention(Device& device, const Attention& attention, void* output, void* log_sums);
void MmaAttentionGrad(Device& device, const AttentionGradArgs& args);
void PlainAttentionGrad(Device& device, const AttentionGradArgs& args);

}  // namespace tfso::gpu
