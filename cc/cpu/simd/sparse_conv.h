// The convolution's inner loops. A `width` is a multiple of `lanes`.
#pragma once

#include <cstdint>

#include "cc/cpu/simd/strided_rows.h"

namespace tfso::cpu {

// The rows that one tap joins within a block of output rows.
struct Pairs {
  const uint32_t* inputs;
  const uint32_t* outputs;  // Counted from the block's first row.
  int64_t count;
};

// This many valid entries follow a list of pairs, for prefetching.
constexpr int kPairLookahead = 48;

constexpr int64_t kPacked = 0;

template <class Real>
struct ConvLoops {
  // The loops for the chosen instruction set.
  static const ConvLoops& Get();

  int lanes;  // The values in one vector.

  // Lists the entries below `limit`, and their indices. Returns how many there are. It
  // prefetches as many entries from `next`.
  int64_t (*compact)(const uint32_t* entries, int64_t count, const uint32_t* next, uint32_t limit,
                     uint32_t* inputs, uint32_t* outputs);
  // Lays a [depth, columns] matrix out for `accumulate`, zero-padded to [depth, width].
  void (*pack)(const Real* matrix, int64_t depth_step, int64_t column_step, int64_t depth,
               int64_t columns, Real* packed);
  // out[o] += in[i] @ weights. Each sum runs over depth in order, whatever pairs are beside it.
  // The weights are `depth` plain rows, or with the stride kPacked they are from `pack`.
  void (*accumulate)(Pairs pairs, Rows<const Real> in, Rows<const Real> weights, int64_t depth,
                     int64_t width, Rows<Real> out);
  // The same, but slower. It rounds every product, and so gives the same bits on every processor.
  decltype(accumulate) accumulate_unfused;
  // out[o] += in[i] * weights. Rows are `width` apart.
  void (*accumulate_depthwise)(Pairs pairs, const Real* in, const Real* weights, int64_t width,
                               bool fused, Real* out);
};

}  // namespace tfso::cpu
