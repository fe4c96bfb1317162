// Sums whose error does not grow with the number of terms.
//
// Once a float32 sum is large, every further term is rounded: a million times 0.1 comes out 1% off.
// So terms are summed in short runs, and the runs in float64. The order depends on nothing but the
// order of the terms, and a sum shorter than one run is a plain one.
#pragma once

#include <cstdint>

#include "cc/core/platform.h"

namespace tfso {

// So many float32 terms of one sign are summed to within 4e-6, at the very worst.
constexpr int kSumRun = 64;

template <class Real>
class LongSum {
 public:
  TFSO_SHARED void Add(Real term) {
    run_ += term;
    ++terms_;
    if (terms_ % kSumRun != 0) return;
    earlier_runs_ += run_;
    run_ = 0;
  }

  TFSO_SHARED Real DividedBy(int64_t divisor) const {
    if (terms_ < kSumRun) return run_ / divisor;
    return Real((earlier_runs_ + run_) / divisor);
  }

  TFSO_SHARED Real Total() const { return DividedBy(1); }

 private:
  Real run_ = 0;
  double earlier_runs_ = 0;
  uint64_t terms_ = 0;
};

}  // namespace tfso
