#include "cc/core/points/gather_points.h"

#include "cc/cpu/device.h"

namespace tfso::cpu {

void FindPointRows(Device& device, const PointIndices& given, bool refuses, int64_t* rows) {
  const int64_t grain = StreamGrain(given.in_row * sizeof(int64_t));
  device.ParallelRanges(given.owners.count, grain, [=](int64_t first, int64_t last) {
    for (int64_t sample = given.owners.SampleOf(first); first < last; ++sample) {
      const int64_t begin = given.points.Begin(sample), end = given.points.Begin(sample + 1);
      const int64_t stop = Min(last, given.owners.Begin(sample + 1));
      for (int64_t i = first * given.in_row; i < stop * given.in_row; ++i) {
        const int64_t row = PointIndices::RowOf(given.indices[i], begin, end);
        if (row == PointIndices::kBadRow && refuses) RefuseIndex(i, given.indices[i]);
        rows[i] = Max(row, -1);
      }
      first = stop;
    }
  });
}

}  // namespace tfso::cpu
