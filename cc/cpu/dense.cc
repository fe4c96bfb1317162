#include "cc/cpu/kernels.h"
#include "cc/cpu/select.h"

namespace tfso::cpu {

void FindCells(Device& device, const Sites& sites, int64_t* cells) {
  device.ParallelRanges(sites.count, 4 * kRowGrain, [=](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      if (!sites.shape.Holds(sites.Row(row))) RefuseOutsideDense(sites.Row(row), sites.shape);
      cells[row] = CellOf(sites.Row(row), sites.shape);
    }
  });
}

KeptSites FromDense(Device& device, const FromDenseArgs& args, const AllocateKept& allocate) {
  uint8_t* keep = device.Scratch<uint8_t>(args.cells);
  WithType(args.dtype, [&](auto zero) {
    using T = decltype(zero);
    const Threshold<T> threshold(args.threshold);
    const int64_t grain = StreamGrain(args.channels * sizeof(T));
    device.ParallelRanges(args.cells, grain, [=](int64_t begin, int64_t end) {
      int64_t site[1 + kMaxDims];
      for (int64_t cell = begin; cell < end; ++cell) {
        const T* values = static_cast<const T*>(args.values) + cell * args.channels;
        Prefetch(reinterpret_cast<const char*>(values) + 2048, args.channels * sizeof(T));
        keep[cell] = threshold.IsExceeded(values, args.channels) && args.Locate(cell, site);
      }
    });
  });
  return SelectSites(device, args.cells, keep, args.dense.ndim, allocate,
                     [&](int64_t cell, int64_t* site) { args.Locate(cell, site); });
}

}  // namespace tfso::cpu
