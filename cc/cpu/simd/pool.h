// Pooling's inner loops.
#pragma once

#include <cstdint>

#include "cc/core/grids/pool.h"
#include "cc/core/long_sum.h"

namespace tfso::cpu {

// The input rows that each of a block of output rows is pooled from.
struct Members {
  const uint32_t* rows;   // Followed by kMemberLookahead valid entries.
  const int32_t* starts;  // [outputs + 1]
  int64_t outputs;
};
constexpr int kMemberLookahead = 16;

// How a pooled row's gradient is handed back. One of the two is null.
template <class Real>
struct Shares {
  const uint32_t* winners;  // The input row that gets each value.
  const Real* divisors;     // Each input gets the row over this.
};

template <class Real>
struct PoolLoops {
  // The loops for the chosen instruction set.
  static const PoolLoops& Get();

  // Pools the members of each output into its row of `out`.
  void (*merge)(Members members, const Real* in, Windows windows, Real* out);
  // The row of each output's first maximum, or kAbsent. `maxima` may be null.
  void (*rank)(Members members, const Real* in, int64_t channels, Real* maxima, uint32_t* winners);
  // Pooling's gradient to the inputs from `first_row` on, whose members are pooled rows.
  void (*share)(Members members, const Real* grad, int64_t channels, Shares<Real> shares,
                int64_t first_row, Real* out);
  // Writes the one input row of each of `count` outputs, or -1. False if one has several.
  bool (*find_sole_inputs)(Table table, int64_t first, int64_t count, int64_t* rows);
};

}  // namespace tfso::cpu
