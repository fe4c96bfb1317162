#include "cc/core/grids/curves.h"

#include "cc/cpu/device.h"
#include "cc/cpu/sort.h"

namespace tfso::cpu {

CoordRange FindCoordRange(Device&, const Sites& sites) {
  CoordRange range{};
  for (int64_t row = 0; row < sites.count; ++row) {
    const int64_t* coord = sites.Row(row);
    range.last_sample = Max(range.last_sample, coord[0]);
    for (int c = 0; c <= sites.shape.ndim; ++c) range.lowest = Min(range.lowest, coord[c]);
    for (int c = 1; c <= sites.shape.ndim; ++c) range.highest = Max(range.highest, coord[c]);
  }
  return range;
}

void CurveCodes(Device& device, const CurveCodesArgs& args) {
  WithCount<kMaxDims>(args.sites.shape.ndim, [&](auto ndim) {
    device.ParallelRanges(args.sites.count, kRowGrain, [=](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) args.Write(row, ndim);
    });
  });
}

void CurveOrder(Device& device, const int64_t* codes, int64_t count, int64_t* order) {
  struct CodedRow {
    uint64_t key;
    int64_t row;
  };
  CodedRow* rows = device.Scratch<CodedRow>(count);
  uint64_t all_bits = 0;
  for (int64_t row = 0; row < count; ++row) {
    rows[row] = {uint64_t(codes[row]), row};
    all_bits |= rows[row].key;
  }
  const CodedRow* sorted = SortByKey(device, rows, count, all_bits);
  for (int64_t place = 0; place < count; ++place) order[place] = sorted[place].row;
}

}  // namespace tfso::cpu
