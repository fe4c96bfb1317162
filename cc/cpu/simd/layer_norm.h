// Layer norm's inner loops, over a block of rows. A row's result has the same bits wherever it
// lies, and with every instruction set.
#pragma once

#include <cstdint>

namespace tfso::cpu {

constexpr int64_t kMostRowsToNormalize = 64;

template <class Real>
struct RowBlock {
  const Real* x;  // [rows, channels], with at most kMostRowsToNormalize rows.
  int64_t rows, channels;
  const Real* scale;
  Real epsilon;
};

template <class Real>
struct LayerNormLoops {
  // The loops for the chosen instruction set.
  static const LayerNormLoops& Get();

  // `output` may be `x`.
  void (*forward)(const RowBlock<Real>& block, const Real* offset, Real* output);
  // `x_grad` may be `x`. `sums` is [2, channels], and is set to this block's share of the gradients
  // to the scale and the offset.
  void (*backward)(const RowBlock<Real>& block, const Real* grad, Real* x_grad, Real* sums);
};

}  // namespace tfso::cpu
