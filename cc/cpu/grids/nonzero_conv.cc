#include "cc/cpu/grids/nonzero_conv.h"

#include <atomic>

#include "cc/cpu/simd/nonzero_conv.h"

namespace tfso::cpu {
namespace {

constexpr int64_t kLeastChannels = 64;
constexpr int64_t kSampledRows = 64;

double ShareOfZeros(const float* features, int64_t rows, int64_t depth) {
  int64_t zeros = 0;
  for (int64_t i = 0; i < kSampledRows; ++i) {
    const float* row = features + rows * i / kSampledRows * depth;
    zeros += std::count(row, row + depth, 0.0f);
  }
  return double(zeros) / (kSampledRows * depth);
}

// Null unless all weights are finite.
const float* PackKernel(Device& device, const SparseConvArgs& args, const ConvPlan& plan) {
  const KernelLayout& layout = args.layout;
  const float* kernel = Padded<float>(device, args.dtype, args.kernel, layout.taps,
                                      layout.tap_size(), layout.tap_size());
  float* packed = device.Scratch<float>(layout.taps, plan.matrix_size());
  std::atomic<bool> is_finite = true;
  device.ParallelFor(layout.taps, [&](int64_t tap, int) {
    if (!NonzeroLoops::Get().pack(kernel + layout.Start(tap, 0), plan.depth_step, plan.column_step,
                                  plan.depth, plan.columns, packed + tap * plan.matrix_size())) {
      is_finite = false;
    }
  });
  return is_finite ? packed : nullptr;
}

const uint64_t* MarkNonzeros(Device& device, const float* features, int64_t rows, int64_t depth) {
  const int64_t masks_in_row = CeilDiv(depth, kChannelsInMask);
  uint64_t* masks = device.Scratch<uint64_t>(rows, masks_in_row);
  device.ParallelRanges(rows, StreamGrain(depth * sizeof(float)), [&](int64_t begin, int64_t end) {
    NonzeroLoops::Get().mark(features + begin * depth, end - begin, depth,
                             masks + begin * masks_in_row);
  });
  return masks;
}

}  // namespace

bool MaySkipZeros(const SparseConvArgs& args) {
  const KernelLayout& layout = args.layout;
  // With few taps a row is read about once, and only many outputs repay finding its zeros.
  const int64_t least_outputs = layout.taps > 8 ? kLeastChannels : 2 * kLeastChannels;
  return args.dtype != DType::kFloat64 && args.fused_multiply_add && layout.groups == 1 &&
         layout.inputs() >= kLeastChannels && layout.outputs() >= least_outputs;
}

bool ConvolveNonzeros(Device& device, const SparseConvArgs& args, const ConvPlan& plan,
                      const ConvBlocks<float>& blocks, const float* features, const float* bias) {
  const NonzeroLoops& simd = NonzeroLoops::Get();
  const int64_t rows = args.table.inputs;
  if (rows == 0 || ShareOfZeros(features, rows, plan.depth) < simd.least_zeros) return false;
  const float* packed = PackKernel(device, args, plan);
  if (!packed) return false;
  const uint64_t* masks = MarkNonzeros(device, features, rows, plan.depth);
  const int64_t room = blocks.block_rows() * plan.width;
  float* unfinished = device.Scratch<float>(blocks.workers(), room);
  blocks.Run(
      bias,
      [&](int64_t tap, Pairs pairs, float* sums, int worker) {
        simd.accumulate(pairs, features, masks, packed + tap * plan.matrix_size(), plan.depth,
                        plan.width, sums, unfinished + worker * room);
      },
      [&](float* sums, int64_t, int64_t count) { DropSignsOfZeros(sums, count * plan.width); });
  return true;
}

}  // namespace tfso::cpu
