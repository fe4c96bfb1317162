#include "cc/core/grids/sparse_conv.h"

#include "cc/cpu/grids/bfloat16_conv.h"
#include "cc/cpu/grids/conv_blocks.h"
#include "cc/cpu/grids/nonzero_conv.h"
#include "cc/cpu/simd/isa.h"

namespace tfso::cpu {
namespace {

// With no more output rows than this, packing the weights would take longer than it saves.
constexpr int64_t kMostRowsUnpacked = 1024;

template <class Real>
const Real* PackKernel(Device& device, const SparseConvArgs& args, const ConvPlan& plan) {
  const KernelLayout& layout = args.layout;
  const Real* kernel = Padded<Real>(device, args.dtype, args.kernel, layout.taps, layout.tap_size(),
                                    layout.tap_size());
  const int64_t matrices = layout.taps * plan.groups;
  Real* packed = device.Scratch<Real>(matrices, plan.matrix_size());
  device.ParallelRanges(matrices, StreamGrain(4 * sizeof(Real) * plan.matrix_size()),
                        [&](int64_t begin, int64_t end) {
                          for (int64_t m = begin; m < end; ++m) {
                            ConvLoops<Real>::Get().pack(
                                kernel + layout.Start(m / plan.groups, m % plan.groups),
                                plan.depth_step, plan.column_step, plan.depth, plan.columns,
                                packed + m * plan.matrix_size());
                          }
                        });
  return packed;
}

template <class Real>
void Convolve(Device& device, const SparseConvArgs& args) {
  const ConvLoops<Real>& simd = ConvLoops<Real>::Get();
  const ConvPlan plan(args.layout, simd.lanes);
  const ConvBlocks<Real> blocks(device, args, plan, plan.input_stride * sizeof(Real));
  const Real* features = Padded<Real>(device, args.dtype, args.features, args.table.inputs,
                                      args.layout.inputs(), plan.input_stride);
  const Real* bias = args.bias ? blocks.PaddedRows(args.dtype, args.bias) : nullptr;
  const bool may_skip_zeros = MaySkipZeros(args);
  if constexpr (std::is_same_v<Real, float>) {
    const bool tries = may_skip_zeros && args.table.outputs > kMostRowsUnpacked;
    if (tries && ConvolveNonzeros(device, args, plan, blocks, features, bias)) return;
  }

  const bool fits_the_tile =
      args.dtype == DTypeOf<Real>() && plan.column_step == 1 && plan.width == plan.columns;
  const Real* packed = fits_the_tile && args.table.outputs <= kMostRowsUnpacked
                           ? nullptr
                           : PackKernel<Real>(device, args, plan);
  const auto weights_of = [&](int64_t tap, int64_t group) -> Rows<const Real> {
    if (packed) return {packed + (tap * plan.groups + group) * plan.matrix_size(), kPacked};
    return {static_cast<const Real*>(args.kernel) + args.layout.Start(tap, group), plan.depth_step};
  };

  const auto accumulate = args.fused_multiply_add ? simd.accumulate : simd.accumulate_unfused;
  const auto finish = [&](Real* sums, int64_t, int64_t rows) {
    if (may_skip_zeros) DropSignsOfZeros(sums, rows * plan.output_stride);
  };
  if (!packed && args.layout.groups == 1 && blocks.HasColumnsForItsThreads()) {
    blocks.RunByColumns(
        bias,
        [&](int64_t tap, Pairs pairs, Real* sums, int64_t first, int64_t columns) {
          const Rows<const Real> weights = weights_of(tap, 0);
          accumulate(pairs, {features, plan.input_stride}, {weights.data + first, weights.stride},
                     plan.depth, columns, {sums + first, plan.output_stride});
        },
        finish);
    return;
  }
  const auto add_tap = [&](int64_t tap, Pairs pairs, Real* sums, int) {
    if (plan.depthwise) {
      simd.accumulate_depthwise(pairs, features, weights_of(tap, 0).data, plan.width,
                                args.fused_multiply_add, sums);
      return;
    }
    for (int64_t group = 0; group < plan.groups; ++group) {
      accumulate(pairs, {features + group * plan.depth, plan.input_stride}, weights_of(tap, group),
                 plan.depth, plan.width, {sums + group * plan.width, plan.output_stride});
    }
  };
  blocks.Run(bias, add_tap, finish);
}

}  // namespace

void SparseConv(Device& device, const SparseConvArgs& args) {
  if (args.table.outputs == 0) return;
  if (ChosenSet().multiplies_bfloat16 && SuitsBfloat16Products(args)) {
    ConvolveBfloat16(device, args, *Bfloat16Loops::OfAvx512());
    return;
  }
  WithReal(args.dtype, [&](auto real) { Convolve<decltype(real)>(device, args); });
}

}  // namespace tfso::cpu
