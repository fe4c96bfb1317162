// Chooses attention's kernel.
#include "cc/core/grids/attention.h"

#include "gpu/grids/attention_kernels.h"
#include "gpu/tensor_cores.cuh"

namespace tfso::gpu {
namespace {

bool UsesTensorCores(const Device& device, const Attention& attention) {
  return attention.depth <= kMostMmaDepth && MayUseTensorCores(device, attention.dtype);
}

}  // namespace

void PatchAttention(Device& device, const Attention& attention, void* output, void* log_sums) {
  const auto attend = UsesTensorCores(device, attention) ? MmaAttention : PlainAttention;
  attend(device, attention, output, log_sums);
}

void PatchAttentionGrad(Device& device, const AttentionGradArgs& args) {
  (UsesTensorCores(device, args.attention) ? MmaAttentionGrad : PlainAttentionGrad)(device, args);
}

}  // namespace tfso::gpu
