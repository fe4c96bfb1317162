// Attention within patches: for each head, softmax(q k^T / sqrt(depth)) v.
//
// A sample's sites are sorted by their codes, and cut into patches. A site's place is its index in
// that order. With patches of 4 and a sample of 10 sites, the places 0 to 3 attend to each other,
// and so do 4 to 7. The places 8 and 9 are left over, and attend to the last four, 6 to 9.
//
// No kernel stores a patch's scores, so memory grows only with the sites.
#pragma once

#include <cmath>
#include <cstdint>

#include "cc/core/dtype.h"
#include "cc/core/integers.h"
#include "cc/core/kernel.h"

namespace tfso {

struct Places {
  int64_t begin, end;

  TFSO_SHARED int64_t count() const { return end - begin; }
};

struct Attention {
  DType dtype;
  int64_t sites, heads, depth, patch_size;  // `depth` is the channels of one head.
  const void* qkv;                          // [sites, 3, heads, depth]
  // [sites, columns]. Only the sample index is read. Unless it is sorted, a GPU may leave rows
  // unwritten.
  const int64_t* coords;
  int64_t columns;
  // [sites]: the row at each place. It must put each sample before the next, or patches mix
  // samples. The CPU refuses it unless it has each row once. A GPU would have to wait to do that,
  // so it only stays within its memory, and leaves unlisted rows unwritten.
  const int64_t* order;

  TFSO_SHARED int64_t channels() const { return heads * depth; }
  TFSO_SHARED int64_t SampleOf(int64_t row) const { return coords[row * columns]; }

  // The patch around `place`, which lies in `sample`. That of the leftover places is short.
  TFSO_SHARED Places PatchOf(int64_t place, Places sample) const {
    const int64_t begin = place - Division(place - sample.begin, patch_size).remainder;
    return {begin, Min(sample.end, begin + patch_size)};
  }

  // The keys of the query at `place`.
  TFSO_SHARED Places KeysOf(int64_t place, Places sample) const {
    const int64_t end = PatchOf(place, sample).end;
    return {Max(sample.begin, end - patch_size), end};
  }

  // The queries that attend to the key at `place`.
  TFSO_SHARED Places QueriesOf(int64_t place, Places sample) const {
    const Places patch = PatchOf(place, sample);
    return {patch.begin, place >= sample.end - patch_size ? sample.end : patch.end};
  }

  // Scores are kept in units of log 2, since exp2 is the quicker function on every device.
  TFSO_SHARED double scale() const { return 1 / std::sqrt(double(depth)); }
  TFSO_SHARED double score_scale() const { return scale() * 1.4426950408889634; }
};

// `output` is [sites, heads, depth]. `log_sums` is [sites, heads], in the type that features are
// computed in: log2 of each softmax's divisor.
TFSO_KERNEL(void PatchAttention(Device& device, const Attention& attention, void* output,
                                void* log_sums));

struct AttentionGradArgs {
  Attention attention;
  const void *output = nullptr, *log_sums = nullptr;  // From PatchAttention.
  const void* grad = nullptr;                         // Shaped like `output`.
  void* qkv_grad = nullptr;
};

TFSO_KERNEL(void PatchAttentionGrad(Device& device, const AttentionGradArgs& args));

}  // namespace tfso
