// Attention's inner loops, for one head and one tile of queries.
//
// Each query has a lane of its own, so no sum crosses a vector, and a query's result does not
// depend on its place in the tile.
#pragma once

#include <cstdint>

namespace tfso::cpu {

// The scores of so many keys are held at once. For any tile they fit the first-level cache.
constexpr int64_t kKeysAtOnce = 96;

// A row has `depth` values, and zeros up to `width`, which is a multiple of `lanes`.
template <class Real>
struct HeadKeys {
  int64_t count, depth, width;
  const Real *keys, *values;      // [count, width]
  Real *keys_grad, *values_grad;  // Alike. Only `backward` uses them, and it adds to them.
};

// Queries are already scaled, so that scores are in units of log 2. Unused lanes hold zeros.
template <class Real>
struct QueryTile {
  int64_t count;
  Real* queries;   // [depth, tile]
  Real* result;    // [depth, tile]: the output, or the queries' gradient before its scaling.
  Real* log_sums;  // [tile]: written by `forward`, and read by `backward`.
  Real* scores;    // [2 * kKeysAtOnce, tile], to work in.

  // For `backward` alone.
  Real* grad;                    // [depth, tile]
  Real *query_rows, *grad_rows;  // The two again, as [tile, width].
  Real* grad_dot_output;         // [tile]
};

template <class Real>
struct AttentionLoops {
  // The loops for the chosen instruction set.
  static const AttentionLoops& Get();

  int lanes;  // The values in one vector.
  int tile;   // The queries in one tile.

  void (*forward)(const HeadKeys<Real>& keys, const QueryTile<Real>& tile);
  void (*backward)(const HeadKeys<Real>& keys, const QueryTile<Real>& tile);
};

}  // namespace tfso::cpu
