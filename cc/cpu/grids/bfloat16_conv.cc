#include "cc/cpu/grids/bfloat16_conv.h"

#include "cc/cpu/grids/conv_blocks.h"

namespace tfso::cpu {
namespace {

// Each matrix becomes [depth / 2, width] words, with the even input channel in the low half.
const uint32_t* PairedWeights(Device& device, const SparseConvArgs& args, const ConvPlan& plan) {
  const int64_t matrices = args.layout.taps * plan.groups;
  const int64_t words = plan.matrix_size() / 2;
  uint32_t* paired = device.Scratch<uint32_t>(matrices, words);
  device.ParallelRanges(matrices, StreamGrain(16 * words), [&](int64_t begin, int64_t end) {
    for (int64_t m = begin; m < end; ++m) {
      const uint16_t* matrix = static_cast<const uint16_t*>(args.kernel) +
                               args.layout.Start(m / plan.groups, m % plan.groups);
      for (int64_t k = 0; k < plan.depth; k += 2) {
        const uint16_t* even = matrix + k * plan.depth_step;
        const uint16_t* odd = even + plan.depth_step;
        uint32_t* row = paired + m * words + k / 2 * plan.width;
        for (int64_t c = 0; c < plan.columns; ++c) {
          row[c] = even[c * plan.column_step] | uint32_t{odd[c * plan.column_step]} << 16;
        }
        std::fill(row + plan.columns, row + plan.width, 0);
      }
    }
  });
  return paired;
}

}  // namespace

void ConvolveBfloat16(Device& device, const SparseConvArgs& args, const Bfloat16Loops& simd) {
  const ConvPlan plan(args.layout, simd.lanes);
  const int64_t depth = plan.depth / 2;
  const int64_t input_stride = plan.input_stride / 2;
  const ConvBlocks<float> blocks(device, args, plan, input_stride * sizeof(uint32_t));
  const uint32_t* features = static_cast<const uint32_t*>(args.features);
  const uint32_t* weights = PairedWeights(device, args, plan);
  const float* bias = args.bias ? blocks.PaddedRows(args.dtype, args.bias) : nullptr;
  blocks.Run(bias, [&](int64_t tap, Pairs pairs, float* sums, int) {
    for (int64_t group = 0; group < plan.groups; ++group) {
      const uint32_t* matrix = weights + (tap * plan.groups + group) * depth * plan.width;
      simd.accumulate(pairs, {features + group * depth, input_stride}, {matrix, depth, plan.width},
                      nullptr, {sums + group * plan.width, plan.output_stride});
    }
  });
}

}  // namespace tfso::cpu
