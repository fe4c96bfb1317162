// Rounds the inputs to their levels as the CPU does, and convolves those in float32.
#include "cc/core/grids/int8_conv.h"
#include "cc/core/grids/sparse_conv.h"
#include "gpu/launch.cuh"

namespace tfso::gpu {

void Int8Conv(Device& device, const Int8ConvArgs& args) {
  if (args.table.outputs == 0) return;
  const Int8ConvArgs a = args;
  float* levels = device.Scratch<float>(a.table.inputs, a.inputs);
  ForEach(device, a.table.inputs * a.inputs, [=] __device__(int64_t i) {
    const int64_t channel = Division(i, a.inputs).remainder;
    const float zero = a.zero_point[channel] < 0 ? 0 : a.zero_point[channel];
    const float level = a.features[i] * a.input_scale[channel] + zero;
    const float clamped = level < 0 ? 0 : level > kTopLevel ? kTopLevel : level;
    levels[i] = HasLevel(a.features[i], level) ? clamped + kRounder - kRounder - zero : level;
  });

  const KernelLayout layout{a.table.taps, 1, a.inputs, a.outputs, false, false};
  float* kernel = device.Scratch<float>(layout.taps, layout.tap_size());
  ForEach(device, layout.taps * layout.tap_size(), [=] __device__(int64_t i) {
    const Division row(i, a.outputs);
    const Division tap(row.quotient, a.inputs);
    kernel[i] =
        a.Weight(tap.quotient, tap.remainder, row.remainder) * a.output_scale[row.remainder];
  });
  SparseConv(device, {DType::kFloat32, a.table, a.order, layout, levels, kernel, a.bias, a.output,
                      a.then, a.residual});
}

}  // namespace tfso::gpu
