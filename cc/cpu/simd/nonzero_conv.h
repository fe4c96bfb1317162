// The inner loops of a convolution that skips the zeros among its inputs.
#pragma once

#include <cstdint>

#include "cc/cpu/simd/sparse_conv.h"

namespace tfso::cpu {

// A row has a mask for each so many channels, with a bit set for each value that is not zero.
constexpr int64_t kChannelsInMask = 64;

struct NonzeroLoops {
  // The loops for the chosen instruction set.
  static const NonzeroLoops& Get();

  // The share of zeros from which these loops are quicker than the dense ones.
  double least_zeros;

  // Writes the masks of `count` rows of `depth` channels.
  void (*mark)(const float* rows, int64_t count, int64_t depth, uint64_t* masks);
  // As ConvLoops::pack, in the layout that `accumulate` reads. Returns whether all are finite.
  bool (*pack)(const float* matrix, int64_t depth_step, int64_t column_step, int64_t depth,
               int64_t columns, float* packed);
  // As ConvLoops::accumulate, and in the same order. `unfinished` has room for [pairs, width].
  void (*accumulate)(Pairs pairs, const float* in, const uint64_t* masks, const float* packed,
                     int64_t depth, int64_t width, float* out, float* unfinished);
};

}  // namespace tfso::cpu
