// Plans the convolution on tensor cores. Every choice follows from the sizes alone, so the bits are
// the same on every run.
//
// `Operands` says where the factors come from. It has:
//   Factor, Output                       The types of the factors and of the results.
//   ReadyFeatures()                      The features, if they are of that type. Otherwise null.
//   Feature(index, channel)              One of them, as a factor.
//   Weight(tap, group, input, output)    Likewise.
//   OutputScale()                        For MmaConvPlan.
#pragma once

#include "gpu/grids/mma_conv.cuh"

namespace tfso::gpu {
namespace mma_conv {

// A block's sums must fit in its registers.
constexpr int kMostColumns = 128;

// With fewer blocks than a large GPU has processors, the taps are split to make about twice that.
constexpr int64_t kEnoughBlocks = 128;
// Shorter parts would not repay the launch that adds them up.
constexpr int64_t kFewestStepsInPart = 32;

inline int64_t TapsInPart(int64_t blocks, int64_t taps, const Steps& steps) {
  const int64_t wanted = blocks < kEnoughBlocks ? CeilDiv(2 * kEnoughBlocks, blocks) : 1;
  const int64_t parts = Clamp(steps.CountFor(taps) / kFewestStepsInPart, 1, wanted);
  return RoundUp(CeilDiv(taps, parts), steps.taps_in_step);
}

// One launch packs the weights, pads the rows if they need it, and works out the epilogue's terms.
template <class T, class Output, class Operands>
void PrepareOperands(Device& device, const MmaConvPlan<T, Output>& plan, Operands operands) {
  const PackedWeights<T> weights = plan.weights;
  const RowsInPieces<T> features = plan.features;
  const Epilogue<Output> epilogue = plan.epilogue;
  const int64_t weights_end = weights.pieces();
  const int64_t features_end = weights_end + features.pieces_to_copy();
  ForEach(device, features_end + epilogue.channels_to_prepare(), [=] __device__(int64_t i) {
    if (i < weights_end) {
      weights.PackPiece(i, operands);
    } else if (i < features_end) {
      features.CopyPiece(i - weights_end, [&](int64_t at, int64_t channel) {
        return operands.Feature(at, channel);
      });
    } else {
      epilogue.Prepare(i - features_end);
    }
  });
}

// Adds the parts in order, and applies the epilogue one value at a time.
template <class T, class Output>
void FinishSums(Device& device, const MmaConvPlan<T, Output>& plan, int64_t padded_group_outputs) {
  const Epilogue<Output> epilogue = plan.epilogue;
  const float *unfinished = plan.unfinished, *output_scale = plan.output_scale;
  const int64_t parts = plan.parts;
  const int64_t group_outputs = plan.group_outputs;
  const int64_t part_size = plan.tiled.outputs * plan.groups * padded_group_outputs;
  ForEach(device, plan.tiled.outputs * epilogue.channels, [=] __device__(int64_t i) {
    const Division at(i, group_outputs);
    const float* sums = unfinished + at.quotient * padded_group_outputs + at.remainder;
    float sum = 0;
    for (int64_t part = 0; part < parts; ++part) sum += sums[part * part_size];
    const int64_t channel = Division(i, epilogue.channels).remainder;
    epilogue.StorePrepared(i, output_scale ? sum * output_scale[channel] : sum, channel);
  });
}

template <class T, class Output, class Operands>
void Convolve(Device& device, const SparseConvArgs& args, TiledTable tiled,
              const Operands& operands, int columns, void (*kernel)(MmaConvPlan<T, Output>)) {
  const KernelLayout& layout = args.layout;
  const RowsInPieces<T> features(device, operands.ReadyFeatures(), args.table.inputs, layout.groups,
                                 layout.group_inputs);
  const Steps steps(features.pieces_in_group(), columns);
  const PackedWeights<T> weights(device, layout, steps, columns, RunOf<Output>(columns));
  const int64_t blocks = tiled.tiles() * layout.groups * weights.column_blocks();
  const int64_t taps_in_part = TapsInPart(blocks, layout.taps, steps);
  const int64_t parts = CeilDiv(layout.taps, taps_in_part);

  const bool stores_whole_runs = layout.group_outputs % RunOf<Output>(columns) == 0 &&
                                 IsAligned(args.output) && IsAligned(args.residual);
  const int64_t padded_group_outputs = weights.column_blocks() * columns;
  float* unfinished = nullptr;
  if (parts > 1 || !stores_whole_runs) {
    unfinished = device.Scratch<float>(parts * tiled.outputs, layout.groups * padded_group_outputs);
  }

  const MmaConvPlan<T, Output> plan{tiled,
                                    uint32_t(args.table.inputs),
                                    features,
                                    steps,
                                    weights,
                                    Epilogue<Output>(device, args),
                                    operands.OutputScale(),
                                    uint32_t(layout.groups),
                                    uint32_t(layout.group_outputs),
                                    uint32_t(parts),
                                    uint32_t(taps_in_part),
                                    unfinished};
  PrepareOperands(device, plan, operands);
  Launch(device, kernel, blocks * parts, kMmaThreads, plan, kStages * StageBytes(columns));
  if (unfinished) FinishSums(device, plan, padded_group_outputs);
}

// Takes the first of the compiled widths that holds `columns`.
template <int kColumns, int... kWider, class Operands>
void ConvolveWithWidths(Device& device, const SparseConvArgs& args, TiledTable tiled,
                        const Operands& operands, int64_t columns) {
  if constexpr (sizeof...(kWider) > 0) {
    if (columns > kColumns)
      return ConvolveWithWidths<kWider...>(device, args, tiled, operands, columns);
  }
  using T = typename Operands::Factor;
  using Output = typename Operands::Output;
  Convolve<T, Output>(device, args, tiled, operands, kColumns, MmaConvolve<T, kColumns, Output>);
}

}  // namespace mma_conv

// It reads neither the features nor the kernel of `args`.
template <class Operands>
void LaunchMmaConv(Device& device, const SparseConvArgs& args, TiledTable tiled,
                   const Operands& operands) {
  using namespace mma_conv;
  const int64_t outputs = args.layout.group_outputs;
  const int64_t columns = CeilDiv(outputs, CeilDiv(outputs, kMostColumns));
  ConvolveWithWidths<16, 32, 48, 64, 96, kMostColumns>(device, args, tiled, operands, columns);
}

}  // namespace tfso::gpu
