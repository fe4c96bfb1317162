// The int8 convolution, and the plain kernels where tensor cores would be chosen, as Python
// functions. This is part of module.cc.
#pragma once

#include "cc/core/grids/int8_conv.h"
#include "cc/core/grids/sparse_conv.h"
#include "gpu/check/grid.h"
#include "gpu/grids/tiled_table.h"

namespace tfso::gpu {

// As in gpu/grids/conv_kernels.cuh, which only a CUDA compiler can read.
void PlainConv(Device& device, const SparseConvArgs& args, TiledTable tiled);
void PlainInt8Conv(Device& device, Int8ConvArgs args, TiledTable tiled);
void PlainKernelGrad(Device& device, const KernelGradArgs& args, TiledTable tiled);

// `weights` are the kernel, the input scale, the zero point and the output scale.
inline Array ConvolveInt8(const Array& features, const Array& entries, const Arrays& weights,
                          bool plainly) {
  CheckDevice device;
  const Table table = TableOf(entries, features.shape[0]);
  const Array output({table.outputs, weights[3].size()}, "float32");
  const Int8ConvArgs args{table,
                          nullptr,
                          features.shape[1],
                          output.shape[1],
                          features.data<float>(),
                          weights[0].data<int8_t>(),
                          weights[1].data<float>(),
                          weights[2].data<int8_t>(),
                          weights[3].data<float>(),
                          nullptr,
                          output.data<float>(),
                          nullptr,
                          nullptr};
  if (plainly) {
    PlainInt8Conv(device, args, TiledFormOf(device, table, nullptr));
  } else {
    Int8Conv(device, args);
  }
  return output;
}

// Returns the output and the kernel's gradient.
inline Arrays ConvolvePlainly(const Array& features, const Array& kernel, const Array& entries,
                              const Array& grad, int64_t groups, bool transposed) {
  CheckDevice device;
  const Table table = TableOf(entries, features.shape[0]);
  const TiledTable tiled = TiledFormOf(device, table, nullptr);
  const KernelLayout layout = LayoutOf(kernel, groups, transposed);
  const Arrays results{grad.Like(), kernel.Like()};
  PlainConv(device,
            {features.type(), table, nullptr, layout, features.data(), kernel.data(), nullptr,
             results[0].data()},
            tiled);
  PlainKernelGrad(
      device,
      {features.type(), table, nullptr, layout, features.data(), grad.data(), results[1].data()},
      tiled);
  return results;
}

inline void DefineOtherConvolutions(pybind11::module_& m) {
  m.def("convolve_int8", ConvolveInt8);
  m.def("convolve_plainly", ConvolvePlainly);
}

}  // namespace tfso::gpu
