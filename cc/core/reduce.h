// The ways to merge several rows into one.
#pragma once

#include <string>

#include "cc/core/choices.h"
#include "cc/core/platform.h"

namespace tfso {

enum class Reduce { kSum, kMean, kMax, kFirst, kLast, kMode };

inline Reduce ReduceNamed(const std::string& name) {
  return ChoiceNamed<Reduce>("reduce", name,
                             {{"sum", Reduce::kSum},
                              {"mean", Reduce::kMean},
                              {"max", Reduce::kMax},
                              {"first", Reduce::kFirst},
                              {"last", Reduce::kLast},
                              {"mode", Reduce::kMode}});
}

// Whether each value of the result is taken from just one of the rows.
TFSO_SHARED bool Selects(Reduce reduce) {
  switch (reduce) {
    case Reduce::kSum:
    case Reduce::kMean:
      return false;
    case Reduce::kMax:
    case Reduce::kFirst:
    case Reduce::kLast:
    case Reduce::kMode:
      return true;
  }
  RefuseUnknown("reduce", int(reduce));
}

// Whether `value` replaces `best` in a search for the maximum. The first maximum wins, and NaN is
// larger than any number. The operators are bitwise so that loops over this need no branch.
template <class Real>
TFSO_SHARED bool Exceeds(Real value, Real best) {
  return (value > best) | ((value != value) & (best == best));
}

}  // namespace tfso
