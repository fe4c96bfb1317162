#include "cc/cpu/grids/int8_conv.h"

#include <atomic>
#include <cmath>

#include "cc/cpu/grids/conv_blocks.h"

namespace tfso::cpu {
namespace {

struct Levels {
  const uint32_t* words;  // [table.inputs, groups]
  bool are_finite;        // Before they were clamped.
};

Levels Quantize(Device& device, const Int8ConvArgs& args, const Int8Loops& simd) {
  float* zeros = device.Scratch<float>(args.inputs);
  for (int64_t c = 0; c < args.inputs; ++c) zeros[c] = Max(args.zero_point[c], 0);
  uint32_t* words = device.Scratch<uint32_t>(args.table.inputs, args.groups());
  std::atomic<bool> are_finite{true};
  const int64_t grain = StreamGrain(args.inputs * sizeof(float));
  device.ParallelRanges(args.table.inputs, grain, [&](int64_t begin, int64_t end) {
    uint8_t* levels = reinterpret_cast<uint8_t*>(words + begin * args.groups());
    if (simd.quantize(args.features + begin * args.inputs, end - begin, args.inputs,
                      args.input_scale, zeros, {levels, args.groups() * kInt8Group})) {
      are_finite = false;
    }
  });
  return {words, are_finite};
}

// [taps, groups, width] words. The kernel is stored in the tile's layout, so only a width that is
// not whole vectors needs a copy.
const uint32_t* WeightWords(Device& device, const Int8ConvArgs& args, int64_t width) {
  if (width == args.outputs) return reinterpret_cast<const uint32_t*>(args.kernel);
  const int64_t rows = args.table.taps * args.groups();
  uint32_t* padded = device.Scratch<uint32_t>(rows, width);
  std::fill_n(padded, rows * width, 0);
  for (int64_t row = 0; row < rows; ++row) {
    std::memcpy(padded + row * width, args.kernel + row * args.outputs * kInt8Group,
                args.outputs * kInt8Group);
  }
  return padded;
}

// [taps, width]: minus what each tap makes of a row of zero points. Null if they are all zero.
const int32_t* ZeroPointTerms(Device& device, const Int8ConvArgs& args, const Int8Loops& simd,
                              const uint32_t* weights, int64_t width) {
  if (*std::max_element(args.zero_point, args.zero_point + args.inputs) <= 0) return nullptr;
  const int64_t depth = args.groups();
  std::vector<uint32_t> row(depth);
  for (int64_t c = 0; c < args.inputs; ++c) {
    row[c / kInt8Group] |= uint32_t(Max(args.zero_point[c], 0)) << 8 * (c % kInt8Group);
  }
  const int64_t size = args.table.taps * width;
  int32_t* terms = device.Scratch<int32_t>(size);
  std::fill_n(terms, size, 0);
  const uint32_t first_row[1 + kPairLookahead] = {};
  for (int64_t tap = 0; tap < args.table.taps; ++tap) {
    simd.accumulate({first_row, first_row, 1}, {row.data(), 0},
                    {weights + tap * depth * width, depth, width}, nullptr,
                    {terms + tap * width, 0});
  }
  for (int64_t i = 0; i < size; ++i) terms[i] = -terms[i];
  return terms;
}

// For each input row, whether one of its values has no level.
const bool* RowsLackingLevels(Device& device, const Int8ConvArgs& args) {
  bool* is_lacking = device.Scratch<bool>(args.table.inputs);
  for (int64_t row = 0; row < args.table.inputs; ++row) {
    const float* features = args.features + row * args.inputs;
    is_lacking[row] = false;
    for (int64_t c = 0; c < args.inputs; ++c) {
      is_lacking[row] |= !HasLevel(features[c], features[c] * args.input_scale[c]);
    }
  }
  return is_lacking;
}

// Adds to one output row the products of the values that have no level. Each is infinite or NaN, so
// it does not matter that the sums already hold some level in its place.
void AddWithoutLevels(const Int8ConvArgs& args, const bool* is_lacking, int64_t output_row,
                      float* sums) {
  const Table& table = args.table;
  for (int64_t tap = 0; tap < table.taps; ++tap) {
    const uint32_t row = table.entries[tap * table.outputs + output_row];
    if (row >= table.inputs || !is_lacking[row]) continue;
    for (int64_t c = 0; c < args.inputs; ++c) {
      const float feature = args.features[row * args.inputs + c];
      const float scaled = feature * args.input_scale[c];
      if (HasLevel(feature, scaled)) continue;
      for (int64_t o = 0; o < args.outputs; ++o) {
        sums[o] += scaled * (args.Weight(tap, c, o) * args.output_scale[o]);
      }
      if (std::isnan(scaled)) return;  // Every sum is now NaN.
    }
  }
}

}  // namespace

void Int8Conv(Device& device, const Int8ConvArgs& args, const Int8Loops& simd) {
  if (args.table.outputs == 0) return;
  SparseConvArgs of_output{};
  of_output.dtype = DType::kFloat32;
  of_output.table = args.table;
  of_output.output = args.output;
  of_output.then = args.then;
  of_output.residual = args.residual;
  const ConvPlan plan({args.table.taps, 1, args.inputs, args.outputs, false, false}, simd.lanes);
  const int64_t depth = args.groups();
  const int64_t width = plan.width;
  const ConvBlocks<float> blocks(device, of_output, plan, depth * sizeof(uint32_t));

  const Levels levels = Quantize(device, args, simd);
  const bool* is_lacking = levels.are_finite ? nullptr : RowsLackingLevels(device, args);
  const uint32_t* weights = WeightWords(device, args, width);
  const int32_t* terms = ZeroPointTerms(device, args, simd, weights, width);
  const float* scale = blocks.PaddedRows(DType::kFloat32, args.output_scale);
  const float* bias = args.bias ? blocks.PaddedRows(DType::kFloat32, args.bias) : nullptr;
  // The integer sums lie in the block's floats until it is finished. Zero is the same in both.
  blocks.Run(
      nullptr,
      [&](int64_t tap, Pairs pairs, float* sums, int) {
        simd.accumulate(pairs, {levels.words, depth}, {weights + tap * depth * width, depth, width},
                        terms ? terms + tap * width : nullptr,
                        {reinterpret_cast<int32_t*>(sums), width});
      },
      [&](float* sums, int64_t first_row, int64_t rows) {
        simd.dequantize(sums, rows, width, scale, bias);
        if (!is_lacking) return;
        for (int64_t row = 0; row < rows; ++row) {
          AddWithoutLevels(args, is_lacking, first_row + row, sums + row * width);
        }
      });
}

void Int8Conv(Device& device, const Int8ConvArgs& args) {
  Int8Conv(device, args, Int8Loops::For(ChosenSet().int8));
}

}  // namespace tfso::cpu
