// The inner loops over pairs of boxes.
#pragma once

#include <cstdint>

#include "cc/core/boxes/box_arithmetic.h"
#include "cc/cpu/simd/strided_rows.h"

namespace tfso::cpu {

// Pairs of boxes. The rows of `first` and `second` are the fields of a Box.
template <class Real>
struct BoxRun {
  Overlap kind;
  bool aligned;        // Otherwise every pair has the same first box.
  bool has_far_boxes;  // Whether any box of either set has an infinite corner.
  Real offset;
  Rows<const Real> first, second;
  int64_t count;
};

// The longest run whose gradients are summed. Its boxes and sums fit the first-level cache.
constexpr int64_t kBoxTile = 256;

template <class Real>
struct OverlapLoops {
  // The loops for the chosen instruction set.
  static const OverlapLoops& Get();

  void (*overlaps)(const BoxRun<Real>& run, Real* output);
  // One for each side. It adds pair i's gradient to that side's box into column i of `sums`, which
  // is [kBoxGradFields, kBoxTile].
  void (*overlap_grads[2])(const BoxRun<Real>& run, const Real* grad, Real* sums);
};

}  // namespace tfso::cpu
