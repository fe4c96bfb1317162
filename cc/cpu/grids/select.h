// Keeping some rows, in their order.
#pragma once

#include <cstring>

#include "cc/core/grids/grid.h"
#include "cc/cpu/sort.h"

namespace tfso::cpu {

// `write_coord(row, coord)` writes the coords of a row that is kept.
template <class WriteCoord>
KeptSites SelectSites(Device& device, int64_t count, const uint8_t* keep, int ndim,
                      const AllocateKept& allocate, WriteCoord write_coord) {
  const std::vector<int64_t> offsets =
      ChunkOffsets(device, count, [=](int64_t row) { return keep[row] != 0; });
  const KeptSites kept = allocate(offsets.back());
  device.ParallelRanges(count, kRowGrain, [&](int64_t begin, int64_t) {
    const int64_t first = offsets[begin / kRowGrain], last = offsets[begin / kRowGrain + 1];
    for (int64_t row = begin, next = first; next < last;) {
      uint64_t eight = 1;  // A dense array is mostly long gaps.
      if (row + 8 <= count) std::memcpy(&eight, keep + row, 8);
      const int64_t stop = row + 8;
      for (; eight && row < stop && next < last; ++row) {
        kept.rows[next] = row;
        next += keep[row] != 0;
      }
      row = stop;
    }
    for (int64_t i = first; i < last; ++i) write_coord(kept.rows[i], kept.coords + i * (1 + ndim));
  });
  return kept;
}

}  // namespace tfso::cpu
