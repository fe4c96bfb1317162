#include "cc/core/grids/grid.h"
#include "gpu/grids/grid.cuh"

namespace tfso::gpu {

void FindBadRow(Device& device, const Sites& given, int64_t* bad_row) {
  const Sites sites = given;
  ForEach(device, sites.count, [=] __device__(int64_t row) {
    if (!sites.KeepsRules(row)) Lower(bad_row, row);
  });
}

void RefuseIfBad(Device& device, const char* name, const Sites& sites, int64_t row) {
  if (row == kNoFault) return;
  const int columns = 1 + sites.shape.ndim;
  RefuseGridRow(name, row, FetchRow(device, sites.coords, row, columns).data(),
                FetchRow(device, sites.coords, Max(0, row - 1), columns).data(), sites.shape);
}

void CheckSites(Device& device, const char* name, const Sites& sites) {
  if (sites.count == 0) return;
  int64_t* bad_row = NewReport<int64_t>(device);
  FindBadRow(device, sites, bad_row);
  RefuseIfBad(device, name, sites, Fetch(device, bad_row));
}

void CheckSameSites(Device& device, const Sites& first, const Sites& other) {
  if (first.count == 0) return;
  const int columns = 1 + first.shape.ndim;
  const int64_t* a = first.coords;
  const int64_t* b = other.coords;
  int64_t* differs = NewReport<int64_t>(device);
  ForEach(device, first.count * columns, [=] __device__(int64_t i) {
    if (a[i] != b[i]) Lower(differs, i / columns);
  });
  const int64_t row = Fetch(device, differs);
  if (row == kNoFault) return;
  RefuseUnequalSites(row, FetchRow(device, a, row, columns).data(),
                     FetchRow(device, b, row, columns).data(), columns - 1);
}

}  // namespace tfso::gpu
