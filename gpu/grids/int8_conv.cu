// Rounds the inputs to their levels as the CPU does, and convolves those.
//
// float16 holds every level and weight exactly, and unlike int8 also infinity and NaN. Its tensor
// cores have twice the rate of TF32's, and its rows half the bytes. The launch that packs a float
// convolution's weights here also rounds the inputs, so there is no further one.
#include "cc/core/grids/int8_conv.h"

#include "gpu/grids/conv_kernels.cuh"
#include "gpu/grids/mma_conv_launch.cuh"

namespace tfso::gpu {
namespace {

// A feature's level, less the zero point.
__device__ float LevelOf(const Int8ConvArgs& args, int64_t index, int64_t channel) {
  const float feature = args.features[index];
  const float zero = args.zero_point[channel] < 0 ? 0 : args.zero_point[channel];
  const float level = feature * args.input_scale[channel] + zero;
  const float clamped = level < 0 ? 0 : level > kTopLevel ? kTopLevel : level;
  return HasLevel(feature, level) ? clamped + kRounder - kRounder - zero : level;
}

struct LevelOperands {
  using Factor = Float16;
  using Output = float;

  Int8ConvArgs args;

  const void* ReadyFeatures() const { return nullptr; }
  const float* OutputScale() const { return args.output_scale; }
  __device__ Float16 Feature(int64_t index, int64_t channel) const {
    return Float16(LevelOf(args, index, channel));
  }
  __device__ Float16 Weight(int64_t tap, int64_t /*group*/, int64_t input, int64_t output) const {
    return Float16(float(args.Weight(tap, input, output)));
  }
};

SparseConvArgs WithoutOperands(const Int8ConvArgs& args) {
  const KernelLayout layout{args.table.taps, 1, args.inputs, args.outputs, false, false};
  return {DType::kFloat32, args.table, args.order,  layout,    nullptr,
          nullptr,         args.bias,  args.output, args.then, args.residual};
}

}  // namespace

void PlainInt8Conv(Device& device, Int8ConvArgs args, TiledTable tiled) {
  SparseConvArgs conv = WithoutOperands(args);
  const int64_t level_count = args.table.inputs * args.inputs;
  const int64_t weight_count = conv.layout.taps * conv.layout.tap_size();
  float* levels = device.Scratch<float>(level_count);
  float* kernel = device.Scratch<float>(weight_count);
  ForEach(device, level_count + weight_count, [=] __device__(int64_t i) {
    if (i < level_count) {
      levels[i] = LevelOf(args, i, Division(i, args.inputs).remainder);
      return;
    }
    const Division row(i - level_count, args.outputs);
    const Division tap(row.quotient, args.inputs);
    kernel[i - level_count] =
        args.Weight(tap.quotient, tap.remainder, row.remainder) * args.output_scale[row.remainder];
  });
  conv.features = levels;
  conv.kernel = kernel;
  PlainConv(device, conv, tiled);
}

void Int8Conv(Device& device, const Int8ConvArgs& args) {
  if (args.table.outputs == 0) return;
  const SparseConvArgs conv = WithoutOperands(args);
  const TiledTable tiled = TiledFormOf(device, args.table, args.order);
  if (UsesTensorCores(device, DType::kFloat16, conv.layout)) {
    LaunchMmaConv(device, conv, tiled, LevelOperands{args});
  } else {
    PlainInt8Conv(device, args, tiled);
  }
}

}  // namespace tfso::gpu
