#include "cc/core/grids/algebra.h"
#include "cc/cpu/device.h"
#include "cc/cpu/grids/select.h"

namespace tfso::cpu {

void Match(Device& device, const Sites& first, const Sites& other, int64_t* rows) {
  WithCount<kMaxDims>(first.shape.ndim, [&](auto ndim) {
    device.ParallelRanges(first.count, kRowGrain, [&](int64_t begin, int64_t end) {
      // Walks both sorted lists at once, from the first row of `other` that this chunk can meet.
      int64_t at = other.RowsBefore(first.Row(begin));
      int64_t row = begin;
      const int64_t* mine = first.coords;
      const int64_t* theirs = other.coords;
      const int64_t count = other.count;
      while (row < end && at < count) {
        const int order = CompareSites(mine + row * (1 + ndim), theirs + at * (1 + ndim), ndim);
        rows[row] = order == 0 ? at : -1;
        // The list that is behind moves on, or both on a match. A branch here would be
        // unpredictable.
        row += order <= 0;
        at += order >= 0;
      }
      std::fill(rows + row, rows + end, -1);
    });
  });
}

void MoveSamples(Device& device, const Sites& sites, int64_t first_sample, int64_t* coords) {
  const int columns = 1 + sites.shape.ndim;
  device.ParallelRanges(sites.count, kRowGrain, [=](int64_t begin, int64_t end) {
    std::copy(sites.Row(begin), sites.Row(end), coords + begin * columns);
    if (first_sample == 0) return;
    // Unsigned, so that an unchecked sample index cannot overflow.
    for (int64_t row = begin; row < end; ++row) coords[row * columns] += uint64_t(first_sample);
  });
}

KeptSites Prune(Device& device, const Sites& sites, const bool* keep,
                const AllocateKept& allocate) {
  KeptSites kept;
  WithCount<kMaxDims>(sites.shape.ndim, [&](auto ndim) {
    kept = SelectSites(device, sites.count, reinterpret_cast<const uint8_t*>(keep), ndim, allocate,
                       [=](int64_t row, int64_t* coord) {
                         for (int a = 0; a <= ndim; ++a) coord[a] = sites.Row(row)[a];
                       });
  });
  return kept;
}

}  // namespace tfso::cpu
