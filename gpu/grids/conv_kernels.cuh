// The two families of kernels behind SparseConv and KernelGrad. Tables have at least one row.
//
// The `Mma` kernels use tensor cores, which multiply float32 as TF32. The `Plain` ones multiply
// exactly, in any dtype and on any GPU.
#pragma once

#include "cc/core/grids/int8_conv.h"
#include "cc/core/grids/sparse_conv.h"
#include "gpu/grids/tiled_table.h"
#include "gpu/launch.cuh"
#include "gpu/tensor_cores.cuh"

namespace tfso::gpu {

void MmaConv(Device& device, const SparseConvArgs& args, TiledTable tiled);
void PlainConv(Device& device, const SparseConvArgs& args, TiledTable tiled);
void PlainInt8Conv(Device& device, Int8ConvArgs args, TiledTable tiled);
void MmaKernelGrad(Device& device, const KernelGradArgs& args, TiledTable tiled);
void PlainKernelGrad(Device& device, const KernelGradArgs& args, TiledTable tiled);

// The tensor-core kernels count the bytes of a row and those of a block's weights for 32 taps, in
// 32 bits.
constexpr int64_t kMostMmaChannels = 1 << 17;

inline bool UsesTensorCores(const Device& device, DType dtype, const KernelLayout& layout) {
  return Max(layout.inputs(), layout.outputs()) <= kMostMmaChannels &&
         MayUseTensorCores(device, dtype);
}

}  // namespace tfso::gpu
