// Keeping some rows, in their order. The host waits once, for their count.
#pragma once

#include "cc/core/grids/grid.h"
#include "gpu/grids/grid.cuh"
#include "gpu/sort.h"

namespace tfso::gpu {

// `write_coord(row, coord)` writes the coords of a row for which `keep(row)` holds.
template <class Keep, class WriteCoord>
KeptSites SelectSites(Device& device, int64_t count, Keep keep, int ndim,
                      const AllocateKept& allocate, WriteCoord write_coord) {
  if (count == 0) return allocate(0);
  uint64_t* totals = device.Scratch<uint64_t>(count);
  ForEach(device, count, [=] __device__(int64_t row) { totals[row] = keep(row) ? 1 : 0; });
  Accumulate(device, totals, count);
  const KeptSites kept = allocate(Fetch(device, totals + count - 1));
  ForEach(device, count, [=] __device__(int64_t row) {
    const uint64_t before = row ? totals[row - 1] : 0;
    if (totals[row] == before) return;
    kept.rows[before] = row;
    write_coord(row, kept.coords + before * (1 + ndim));
  });
  return kept;
}

}  // namespace tfso::gpu
