// Chooses the kernel for the weights' gradient. A depthwise one is a sum down columns, done here.
#include "cc/core/grids/sparse_conv.h"
#include "gpu/grids/column_sums.cuh"
#include "gpu/grids/conv_kernels.cuh"

namespace tfso::gpu {
namespace {

// The rows that one thread sums for a depthwise kernel. Longer runs would drift past 1e-5 in
// float32, and shorter ones need more scratch memory.
constexpr int64_t kDepthwiseRun = 256;

template <class T, class Real = RealOf<T>>
void Depthwise(Device& device, KernelGradArgs args) {
  const int64_t channels = args.layout.groups;
  const int64_t size = args.table.taps * channels;
  const TwoTerms<double>* sums = ColumnSums<Real>(
      device, args.table.outputs, size, kDepthwiseRun, [=] __device__(int64_t row, int64_t column) {
        const Division at(column, channels);
        const uint32_t input = args.table.entries[at.quotient * args.table.outputs + row];
        if (input >= args.table.inputs) return TwoTerms<Real>{0, 0};
        return TwoTerms<Real>{
            Real(static_cast<const T*>(args.features)[input * channels + at.remainder]) *
                Real(static_cast<const T*>(args.grad)[row * channels + at.remainder]),
            0};
      });
  ForEach(device, size, [=] __device__(int64_t i) {
    static_cast<T*>(args.kernel_grad)[i] = T(Real(sums[i].first));
  });
}

}  // namespace

void KernelGrad(Device& device, const KernelGradArgs& args) {
  if (args.table.outputs == 0) {
    return device.Zero(args.kernel_grad,
                       args.layout.taps * args.layout.tap_size() * SizeOf(args.dtype));
  }
  if (args.layout.depthwise()) {
    WithType(args.dtype, [&](auto zero) { Depthwise<decltype(zero)>(device, args); });
    return;
  }
  const TiledTable tiled = TiledFormOf(device, args.table, args.order);
  if (UsesTensorCores(device, args.dtype, args.layout)) {
    MmaKernelGrad(device, args, tiled);
  } else {
    PlainKernelGrad(device, args, tiled);
  }
}

}  // namespace tfso::gpu
