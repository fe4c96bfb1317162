// Plans the convolution on tensor cores. Every choice follows from the sizes alone, so the bits are
// the same on every run.
#include "gpu/grids/mma_conv.cuh"

#include "gpu/grids/conv_kernels.cuh"

namespace tfso::gpu {
namespace {

// A block's sums must fit in its registers.
constexpr int kMostColumns = 128;

// With fewer blocks than a large GPU has processors, the taps are split to make about twice that.
constexpr int64_t kEnoughBlocks = 128;
// Shorter parts would not repay the launch that adds them up.
constexpr int64_t kFewestStepsInPart = 32;

int64_t TapsInPart(int64_t blocks, int64_t taps, const Steps& steps) {
  const int64_t wanted = blocks < kEnoughBlocks ? CeilDiv(2 * kEnoughBlocks, blocks) : 1;
  const int64_t parts = Clamp(steps.CountFor(taps) / kFewestStepsInPart, 1, wanted);
  return RoundUp(CeilDiv(taps, parts), steps.taps_in_step);
}

// One launch packs the weights, pads the rows if they need it, and works out the epilogue's terms.
template <class T>
void PrepareOperands(Device& device, const MmaConvPlan<T>& plan) {
  const PackedWeights<T> weights = plan.weights;
  const RowsInPieces<T> features = plan.features;
  const Epilogue<T> epilogue = plan.epilogue;
  const int64_t weights_end = weights.pieces();
  const int64_t features_end = weights_end + features.pieces_to_copy();
  ForEach(device, features_end + epilogue.channels_to_prepare(), [=] __device__(int64_t i) {
    if (i < weights_end) {
      weights.PackPiece(i);
    } else if (i < features_end) {
      features.CopyPiece(i - weights_end);
    } else {
      epilogue.Prepare(i - features_end);
    }
  });
}

// Adds the parts in order, and applies the epilogue one value at a time.
template <class T>
void FinishSums(Device& device, const MmaConvPlan<T>& plan, int64_t padded_group_outputs) {
  const Epilogue<T> epilogue = plan.epilogue;
  const float* unfinished = plan.unfinished;
  const int64_t parts = plan.parts;
  const int64_t group_outputs = plan.group_outputs;
  const int64_t part_size = plan.tiled.outputs * plan.groups * padded_group_outputs;
  ForEach(device, plan.tiled.outputs * epilogue.channels, [=] __device__(int64_t i) {
    const Division at(i, group_outputs);
    const float* sums = unfinished + at.quotient * padded_group_outputs + at.remainder;
    float sum = 0;
    for (int64_t part = 0; part < parts; ++part) sum += sums[part * part_size];
    epilogue.StorePrepared(i, sum, Division(i, epilogue.channels).remainder);
  });
}

template <class T>
void Convolve(Device& device, const SparseConvArgs& args, TiledTable tiled, int columns,
              void (*kernel)(MmaConvPlan<T>)) {
  const KernelLayout& layout = args.layout;
  const RowsInPieces<T> features(device, args.features, args.table.inputs, layout.groups,
                                 layout.group_inputs);
  const Steps steps(features.pieces_in_group(), columns);
  const PackedWeights<T> weights(device, args, steps, columns);
  const int64_t blocks = tiled.tiles() * layout.groups * weights.column_blocks();
  const int64_t taps_in_part = TapsInPart(blocks, layout.taps, steps);
  const int64_t parts = CeilDiv(layout.taps, taps_in_part);

  const bool stores_whole_runs = layout.group_outputs % RunOf<T>(columns) == 0 &&
                                 IsAligned(args.output) && IsAligned(args.residual);
  const int64_t padded_group_outputs = weights.column_blocks() * columns;
  float* unfinished = nullptr;
  if (parts > 1 || !stores_whole_runs) {
    unfinished = device.Scratch<float>(parts * tiled.outputs, layout.groups * padded_group_outputs);
  }

  const MmaConvPlan<T> plan{tiled,
                            uint32_t(args.table.inputs),
                            features,
                            steps,
                            weights,
                            Epilogue<T>(device, args),
                            uint32_t(layout.groups),
                            uint32_t(layout.group_outputs),
                            uint32_t(parts),
                            uint32_t(taps_in_part),
                            unfinished};
  PrepareOperands(device, plan);
  Launch(device, kernel, blocks * parts, kMmaThreads, plan, kStages * StageBytes(columns));
  if (unfinished) FinishSums(device, plan, padded_group_outputs);
}

// Takes the first of the compiled widths that holds `columns`.
template <class T, int kColumns, int... kWider>
void ConvolveWithWidths(Device& device, const SparseConvArgs& args, TiledTable tiled,
                        int64_t columns) {
  if constexpr (sizeof...(kWider) > 0) {
    if (columns > kColumns) return ConvolveWithWidths<T, kWider...>(device, args, tiled, columns);
  }
  Convolve<T>(device, args, tiled, kColumns, MmaConvolve<T, kColumns>);
}

}  // namespace

void MmaConv(Device& device, const SparseConvArgs& args, TiledTable tiled) {
  const int64_t outputs = args.layout.group_outputs;
  const int64_t columns = CeilDiv(outputs, CeilDiv(outputs, kMostColumns));
  WithMmaType(args.dtype, [&](auto zero) {
    ConvolveWithWidths<decltype(zero), 16, 32, 48, 64, 96, kMostColumns>(device, args, tiled,
                                                                         columns);
  });
}

}  // namespace tfso::gpu
