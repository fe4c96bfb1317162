// Chooses the convolution's kernel. A depthwise one is no matrix product, and is done here.
#include "cc/core/grids/sparse_conv.h"
#include "gpu/grids/conv_epilogue.cuh"
#include "gpu/grids/conv_kernels.cuh"

namespace tfso::gpu {
namespace {

template <class T, class Real = RealOf<T>>
void Depthwise(Device& device, SparseConvArgs args) {
  const int64_t channels = args.layout.groups;
  const Epilogue<T> epilogue(device, args);
  ForEach(device, epilogue.channels_to_prepare(),
          [=] __device__(int64_t channel) { epilogue.Prepare(channel); });
  ForEach(device, args.table.outputs * channels, [=] __device__(int64_t i) {
    const Division at(i, channels);
    Real sum = 0;
    for (int64_t tap = 0; tap < args.table.taps; ++tap) {
      const uint32_t row = args.table.entries[tap * args.table.outputs + at.quotient];
      if (row >= args.table.inputs) continue;
      sum =
          fma(Real(static_cast<const T*>(args.features)[row * channels + at.remainder]),
              Real(static_cast<const T*>(args.kernel)[args.layout.Start(tap, at.remainder)]), sum);
    }
    epilogue.StorePrepared(i, sum, at.remainder);
  });
}

}  // namespace

void SparseConv(Device& device, const SparseConvArgs& args) {
  if (args.table.outputs == 0) return;
  if (args.layout.depthwise()) {
    WithType(args.dtype, [&](auto zero) { Depthwise<decltype(zero)>(device, args); });
    return;
  }
  const TiledTable tiled = TiledFormOf(device, args.table, args.order);
  if (UsesTensorCores(device, args.dtype, args.layout)) {
    MmaConv(device, args, tiled);
  } else {
    PlainConv(device, args, tiled);
  }
}

}  // namespace tfso::gpu
