// The host waits once to learn how many bits the keys have, and once for the count of sites.
#include <vector>

#include "cc/core/points/voxelize.h"
#include "gpu/grids/grid.cuh"
#include "gpu/grids/keys.cuh"
#include "gpu/sort.h"

namespace tfso::gpu {
namespace {

struct Report {
  int64_t bad_point, duplicate, negated_samples;
  uint64_t cells, sites;
};

// Each point's sample index and position. A dropped point has sample -1.
struct Cells {
  int32_t* data;
  int ndim;

  __device__ int32_t* operator[](int64_t point) const { return data + point * (1 + ndim); }
};

Slots SlotsOfCells(Device& device, const SiteSearch& search, Cells cells) {
  if (Slots::FitsBatch(search.shape.batch, search.points)) return {search.shape.batch, nullptr, 0};
  uint64_t* samples = device.Scratch<uint64_t>(search.points);
  ForEach(device, search.points,
          [=] __device__(int64_t point) { samples[point] = Max(0, cells[point][0]); });
  return {search.points, reinterpret_cast<int64_t*>(SortKeys(device, samples, search.points, 31)),
          1};
}

// Returns the report, at once if it names a bad point.
Report FindSites(Device& device, const SiteSearch& search, Cells cells, Report* report) {
  const int ndim = cells.ndim;
  const int64_t points = search.points;
  const KeySpace space =
      MakeKeySpace(device, ndim, SlotsOfCells(device, search, cells), points,
                   [=] __device__(int64_t point, SampleBox& box) {
                     return cells[point][0] >= 0 && SetToSite(box, cells[point], ndim);
                   });
  uint64_t* keys = device.Scratch<uint64_t>(points);
  int64_t* indices = device.Scratch<int64_t>(points);
  ForEach(device, points, [=] __device__(int64_t point) {
    const int32_t* cell = cells[point];
    keys[point] = cell[0] < 0 ? space.cells() : space.OfSample(cell[0])->Key(cell + 1, ndim);
    indices[point] = point;
    Lower(&report->negated_samples, -1 - int64_t{cell[0]});
    if (point == 0) report->cells = space.cells();
  });
  Report found = Fetch(device, report);
  if (found.bad_point != kNoFault) return found;
  if (found.cells >= kMaxCells) RefuseTooManyCells();

  const uint64_t dropped = found.cells;
  const Sorted<uint64_t, int64_t> sorted =
      SortPairs(device, keys, indices, points, BitWidth(dropped));
  const uint64_t* distinct = CountDistinct(device, sorted.keys, points, dropped);
  const bool unique = search.unique;
  int64_t* site = search.site;
  ForEach(device, points, [=] __device__(int64_t i) {
    const bool kept = sorted.keys[i] != dropped;
    site[sorted.values[i]] = kept ? int64_t(distinct[i]) - 1 : -1;
    if (unique && kept && i > 0 && distinct[i] == distinct[i - 1]) Lower(&report->duplicate, i);
    if (i == points - 1) report->sites = distinct[i];
  });
  found = Fetch(device, report);
  RequireSiteCount(found.sites);
  if (found.duplicate != kNoFault) {
    const auto pair = FetchRow(device, sorted.values + found.duplicate - 1, 0, 2);
    RefuseDuplicate(pair[0], pair[1], FetchRow(device, cells.data, pair[1], 1 + ndim).data(), ndim);
  }

  int64_t* coords = search.allocate_coords(found.sites);
  ForEach(device, found.sites ? points : 0, [=] __device__(int64_t i) {
    if (distinct[i] == (i ? distinct[i - 1] : 0)) return;
    for (int c = 0; c <= ndim; ++c)
      coords[(distinct[i] - 1) * (1 + ndim) + c] = cells[sorted.values[i]][c];
  });
  return found;
}

template <class T>
void VoxelizeAs(Device& device, const VoxelizeArgs& args) {
  const SiteSearch& search = args.search;
  const int ndim = search.shape.ndim;
  const int64_t batch = search.shape.batch, per_sample = search.points / batch;
  const Cells cells{device.Scratch<int32_t>(search.points, 1 + ndim), ndim};
  const int64_t* splits = args.row_splits ? device.Upload(args.row_splits, batch) : nullptr;
  const T* points = static_cast<const T*>(args.points);
  const bool* mask = search.mask;
  const Voxels voxels = args.voxels;
  Report* report = NewReport<Report>(device);
  ForEach(device, search.points, [=] __device__(int64_t index) {
    double point[kMaxDims];
    for (int a = 0; a < ndim; ++a) point[a] = points[index * ndim + a];
    const Placement placement =
        mask && !mask[index] ? Placement::kDropped : voxels.Place(point, ndim, cells[index] + 1);
    if (placement == Placement::kBeyondInt32) Lower(&report->bad_point, index);
    const int64_t sample =
        splits ? PartitionPoint(batch, [&](int64_t b) { return splits[b] <= index; }) - 1
               : Division(index, per_sample).quotient;
    cells[index][0] = placement == Placement::kKept ? int32_t(sample) : -1;
  });
  const int64_t bad = FindSites(device, search, cells, report).bad_point;
  if (bad == kNoFault) return;
  const auto given = FetchRow(device, points, bad, ndim);
  RefuseDistantPoint(bad, std::vector<double>(given.begin(), given.end()).data(), voxels, ndim);
}

}  // namespace

void Voxelize(Device& device, const VoxelizeArgs& args) {
  if (args.search.points == 0) return void(args.search.allocate_coords(0));
  args.is_double ? VoxelizeAs<double>(device, args) : VoxelizeAs<float>(device, args);
}

int64_t FromCoords(Device& device, const FromCoordsArgs& args) {
  const SiteSearch& search = args.search;
  if (search.points == 0) return search.allocate_coords(0), 0;
  const GridShape shape = search.shape;
  const IntegerPoints points = args.points;
  const Cells cells{device.Scratch<int32_t>(search.points, 1 + shape.ndim), shape.ndim};
  const bool* mask = search.mask;
  Report* report = NewReport<Report>(device);
  ForEach(device, search.points, [=] __device__(int64_t point) {
    int64_t row[1 + kMaxDims];
    points.Read(point, shape.ndim, row);
    const bool wanted = !mask || mask[point], inside = shape.Holds(row);
    if (wanted && !inside) Lower(&report->bad_point, point);
    if (!wanted || !inside) row[0] = -1;
    for (int c = 0; c <= shape.ndim; ++c) cells[point][c] = int32_t(row[c]);
  });
  const Report found = FindSites(device, search, cells, report);
  if (found.bad_point == kNoFault) return -found.negated_samples;

  int64_t* row = device.Scratch<int64_t>(1 + shape.ndim);
  ForEach(device, 1, [=] __device__(int64_t) { points.Read(found.bad_point, shape.ndim, row); });
  RefuseOutside("coords", found.bad_point, FetchRow(device, row, 0, 1 + shape.ndim).data(), shape);
}

}  // namespace tfso::gpu
