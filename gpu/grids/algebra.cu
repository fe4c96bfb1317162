#include "cc/core/grids/algebra.h"
#include "gpu/grids/select.cuh"

namespace tfso::gpu {

void Match(Device& device, const Sites& given, const Sites& given_other, int64_t* rows) {
  const Sites first = given;
  const Sites other = given_other;
  ForEach(device, first.count, [=] __device__(int64_t row) {
    const int64_t at = other.RowsBefore(first.Row(row));
    const bool found =
        at < other.count && CompareSites(first.Row(row), other.Row(at), first.shape.ndim) == 0;
    rows[row] = found ? at : -1;
  });
}

void MoveSamples(Device& device, const Sites& sites, int64_t first_sample, int64_t* coords) {
  const int64_t columns = 1 + sites.shape.ndim;
  const int64_t* from = sites.coords;
  ForEach(device, sites.count * columns, [=] __device__(int64_t i) {
    const bool is_sample_index = Division(i, columns).remainder == 0;
    // Unsigned, so that an unchecked sample index cannot overflow.
    coords[i] = from[i] + uint64_t(is_sample_index ? first_sample : 0);
  });
}

KeptSites Prune(Device& device, const Sites& given, const bool* keep,
                const AllocateKept& allocate) {
  const Sites sites = given;
  const uint8_t* flags = reinterpret_cast<const uint8_t*>(keep);
  return SelectSites(
      device, sites.count, [=] __device__(int64_t row) { return flags[row] != 0; },
      sites.shape.ndim, allocate,
      [=] __device__(int64_t row, int64_t* coord) {
        for (int a = 0; a <= sites.shape.ndim; ++a) coord[a] = sites.Row(row)[a];
      });
}

}  // namespace tfso::gpu
