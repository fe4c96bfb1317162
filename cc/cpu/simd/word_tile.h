// What the int8 and bfloat16 convolutions share. Their instructions take 32-bit words that hold
// four or two input channels, and add a word's products into one sum.
#pragma once

#include <cstdint>

#include "cc/cpu/simd/sparse_conv.h"

namespace tfso::cpu {

// One tap's weights: [depth, width] words. The width is whole vectors.
struct WordMatrix {
  const uint32_t* words;
  int64_t depth, width;
};

// out[o] += start + in[i] @ weights. `start` is one row, or null.
template <class Sum>
using AccumulateWords = void (*)(Pairs pairs, Rows<const uint32_t> in, WordMatrix weights,
                                 const Sum* start, Rows<Sum> out);

}  // namespace tfso::cpu
