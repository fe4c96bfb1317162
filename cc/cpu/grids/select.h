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
    const int64_t first = offsets[begin / kRowGrain];
    const int64_t last = offsets[begin / kRowGrain + 1];
    int64_t next = first;
    for (int64_t group = begin; next < last; group += 8) {
      // A dense array is mostly long gaps, so eight flags are tested at once.
      if (group + 8 <= count) {
        uint64_t flags;
        std::memcpy(&flags, keep + group, 8);
        if (flags == 0) continue;
      }
      for (int64_t row = group; row < group + 8 && next < last; ++row) {
        // A dropped row is written too, and then overwritten. That avoids an unpredictable branch.
        kept.rows[next] = row;
        next += keep[row] != 0;
      }
    }
    for (int64_t i = first; i < last; ++i) write_coord(kept.rows[i], kept.coords + i * (1 + ndim));
  });
  return kept;
}

}  // namespace tfso::cpu
