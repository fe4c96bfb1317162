#include <algorithm>

#include "cc/core/grids/grid.h"
#include "cc/cpu/device.h"

namespace tfso::cpu {

void CheckSites(Device& device, const char* name, const Sites& given) {
  WithCount<kMaxDims>(given.shape.ndim, [&](auto ndim) {
    device.ParallelRanges(given.count, kRowGrain, [&](int64_t begin, int64_t end) {
      Sites sites = given;
      sites.shape.ndim = ndim;  // The same value as a constant, so that the loops over axes unroll.
      for (int64_t row = begin; row < end; ++row) {
        if (sites.KeepsRules(row)) continue;
        RefuseGridRow(name, row, given.Row(row), given.Row(Max(0, row - 1)), given.shape);
      }
    });
  });
}

void CheckSameSites(Device& device, const Sites& first, const Sites& other) {
  const int columns = 1 + first.shape.ndim;
  device.ParallelRanges(first.count, kRowGrain, [&](int64_t begin, int64_t end) {
    if (std::equal(first.Row(begin), first.Row(end), other.Row(begin))) return;
    const int64_t* differs =
        std::mismatch(first.Row(begin), first.Row(end), other.Row(begin)).first;
    const int64_t row = (differs - first.coords) / columns;
    RefuseUnequalSites(row, first.Row(row), other.Row(row), first.shape.ndim);
  });
}

}  // namespace tfso::cpu
