#include "cc/core/grids/dense.h"
#include "gpu/grids/select.cuh"

namespace tfso::gpu {
namespace {

template <class T>
KeptSites SelectCells(Device& device, FromDenseArgs args, const AllocateKept& allocate) {
  const Threshold<T> threshold(args.threshold);
  return SelectSites(
      device, args.cells,
      [=] __device__(int64_t cell) {
        int64_t coord[1 + kMaxDims];
        const T* values = static_cast<const T*>(args.values) + cell * args.channels;
        return threshold.IsExceeded(values, args.channels) && args.Locate(cell, coord);
      },
      args.dense.ndim, allocate,
      [=] __device__(int64_t cell, int64_t* coord) { args.Locate(cell, coord); });
}

}  // namespace

void FindCells(Device& device, const Sites& given, int64_t* cells) {
  const Sites sites = given;
  if (sites.count == 0) return;
  int64_t* outside = NewReport<int64_t>(device);
  ForEach(device, sites.count, [=] __device__(int64_t row) {
    if (!sites.shape.Holds(sites.Row(row))) return Lower(outside, row);
    cells[row] = CellOf(sites.Row(row), sites.shape);
  });
  const int64_t row = Fetch(device, outside);
  if (row == kNoFault) return;
  RefuseOutsideDense(FetchRow(device, sites.coords, row, 1 + sites.shape.ndim).data(), sites.shape);
}

KeptSites FromDense(Device& device, const FromDenseArgs& args, const AllocateKept& allocate) {
  KeptSites kept;
  WithType(args.dtype,
           [&](auto zero) { kept = SelectCells<decltype(zero)>(device, args, allocate); });
  return kept;
}

}  // namespace tfso::gpu
