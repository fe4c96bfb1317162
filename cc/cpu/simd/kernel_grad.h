// The kernel gradient's inner loops. A `width` is a multiple of ConvLoops::lanes.
#pragma once

#include <cstdint>

#include "cc/cpu/simd/sparse_conv.h"

namespace tfso::cpu {

template <class Real>
struct KernelGradLoops {
  // The loops for the chosen instruction set.
  static const KernelGradLoops& Get();

  // sums[depth, width] += outer(in[i], grad[o])
  void (*correlate)(Pairs pairs, Rows<const Real> in, Rows<const Real> grad, int64_t depth,
                    int64_t width, Real* sums);
  // sums += in[i] * grad[o]. Rows are `width` apart.
  void (*correlate_depthwise)(Pairs pairs, const Real* in, const Real* grad, int64_t width,
                              Real* sums);
};

}  // namespace tfso::cpu
