#include "cc/core/points/gather_points.h"

#include "gpu/grids/grid.cuh"

namespace tfso::gpu {

void FindPointRows(Device& device, const PointIndices& indices, bool refuses, int64_t* rows) {
  const PointIndices given = indices;
  int64_t* first_bad = NewReport<int64_t>(device);
  ForEach(device, given.count(), [=] __device__(int64_t i) {
    const int64_t sample = given.owners.SampleOf(Division(i, given.in_row).quotient);
    const int64_t row = PointIndices::RowOf(given.indices[i], given.points.Begin(sample),
                                            given.points.Begin(sample + 1));
    if (row == PointIndices::kBadRow) Lower(first_bad, i);
    rows[i] = Max(row, -1);
  });
  const int64_t entry = refuses ? Fetch(device, first_bad) : kNoFault;
  if (entry != kNoFault) RefuseIndex(entry, Fetch(device, given.indices + entry));
}

}  // namespace tfso::gpu
