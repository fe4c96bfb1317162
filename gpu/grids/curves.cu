#include "cc/core/grids/curves.h"

#include "gpu/grids/grid.cuh"
#include "gpu/sort.h"

namespace tfso::gpu {

CoordRange FindCoordRange(Device& device, const Sites& given) {
  const Sites sites = given;
  if (sites.count == 0) return {};
  CoordRange* range = device.Scratch<CoordRange>(1);
  device.Zero(range, sizeof(CoordRange));
  const int64_t columns = 1 + sites.shape.ndim;
  ForEach(device, sites.count * columns, [=] __device__(int64_t i) {
    const bool is_sample_index = Division(i, columns).remainder == 0;
    Lower(&range->lowest, sites.coords[i]);
    Raise(is_sample_index ? &range->last_sample : &range->highest, sites.coords[i]);
  });
  return Fetch(device, range);
}

void CurveCodes(Device& device, const CurveCodesArgs& given) {
  const CurveCodesArgs args = given;
  ForEach(device, args.sites.count,
          [=] __device__(int64_t row) { args.Write(row, args.sites.shape.ndim); });
}

void CurveOrder(Device& device, const int64_t* codes, int64_t count, int64_t* order) {
  int64_t* rows = device.Scratch<int64_t>(count);
  ForEach(device, count, [=] __device__(int64_t row) { rows[row] = row; });
  Sort(device, reinterpret_cast<const uint64_t*>(codes), rows, count, 64, order);
}

}  // namespace tfso::gpu
