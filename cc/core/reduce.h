// The ways to merge several rows into one.
#pragma once

#include "cc/core/platform.h"

namespace tfso {

enum class Reduce { kSum, kMean, kMax, kFirst, kLast };

// Whether each value of the result is taken from just one of the rows.
TFSO_SHARED bool Selects(Reduce reduce) {
  return reduce != Reduce::kSum && reduce != Reduce::kMean;
}

// Whether `value` replaces `best` in a search for the maximum. The first maximum wins, and NaN is
// larger than any number. The operators are bitwise so that loops over this need no branch.
template <class Real>
TFSO_SHARED bool Exceeds(Real value, Real best) {
  return (value > best) | ((value != value) & (best == best));
}

}  // namespace tfso
