// Finding neighbours by comparing whole rows, for a fine side that is too wide to have keys.
#pragma once

#include "cc/core/grids/table.h"

namespace tfso::cpu {

// Finds the neighbours of `rows` coarse rows, which start at `coords`.
template <int kDims>
struct RowWalker {
  const Geometry& geometry;
  const Sites& fine;
  const int64_t* coords;
  int64_t rows;

  // Writes the fine row or kAbsent of each row, for kRun taps whose cells are consecutive along the
  // last axis. The taps' results lie `pitch` apart.
  template <int kRun>
  void Walk(int64_t first_tap, uint32_t* out, int64_t pitch) const {
    int64_t taps[kDims];
    for (int a = kDims - 1; a >= 0; --a) {
      taps[a] = first_tap % geometry.axes[a].size;
      first_tap /= geometry.axes[a].size;
    }
    int64_t cursor = 0;
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t* coord = coords + row * (1 + kDims);
      int64_t wanted[1 + kDims] = {coord[0]};
      for (int a = 0; a < kDims; ++a) wanted[1 + a] = geometry.axes[a].Fine(coord[1 + a], taps[a]);
      cursor = Advance(cursor, wanted);
      int64_t at = cursor;
      for (int t = 0; t < kRun; ++t, ++wanted[kDims]) {
        const bool is_found = at < fine.count && CompareSites(fine.Row(at), wanted, kDims) == 0;
        out[t * pitch + row] = is_found ? static_cast<uint32_t>(at) : kAbsent;
        at += is_found;
      }
    }
  }

  // Moves a cursor to the first fine row that is not before `wanted`, which is usually near.
  int64_t Advance(int64_t cursor, const int64_t* wanted) const {
    const auto is_before = [&](int64_t ahead) {
      return CompareSites(fine.Row(cursor + ahead), wanted, kDims) < 0;
    };
    int64_t leap = 1;
    while (cursor + leap <= fine.count && is_before(leap - 1)) {
      cursor += leap;
      leap *= 2;
    }
    return cursor + PartitionPoint(Min(leap - 1, fine.count - cursor), is_before);
  }
};

}  // namespace tfso::cpu
