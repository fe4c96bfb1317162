// The host waits once to learn how many bits the keys have, and once for the count of sites.
#include <cstddef>
#include <memory>
#include <vector>

#include "cc/core/points/voxelize.h"
#include "gpu/grids/grid.cuh"
#include "gpu/points/keys.cuh"
#include "gpu/sort.h"

namespace tfso::gpu {
namespace {

struct Report {
  int64_t bad_point;        // The first that lies out of range.
  int64_t duplicate;        // The first sorted place that repeats a site, if that is an error.
  int64_t negated_samples;  // Negated, since every field starts high and can only be lowered.
  uint64_t cells;           // In the samples' bounding boxes.
  uint64_t sites;
  int64_t sampled_values;
};

// The sampled points lie right behind the report, so that one download brings both.
struct Findings {
  Report report;
  double sampled[kMostSampledPoints * kMaxDims];
};

Findings* NewFindings(Device& device) {
  Findings* findings = device.Scratch<Findings>(1);
  device.Fill(findings, kNoFaultByte, sizeof(Report));
  return findings;
}

// Samples the points that were kept. Those come first in `sorted`, with keys below `dropped`.
void SampleKeptPoints(Device& device, const VoxelizeArgs& args, Sorted<uint64_t, int64_t> sorted,
                      uint64_t dropped, Findings* findings) {
  const int64_t points = args.search.points;
  const int ndim = args.search.shape.ndim;
  const PointValues values = args.points;
  ForEach(device, Min(points, kMostSampledPoints) * ndim, [=] __device__(int64_t i) {
    const Division at(i, ndim);
    const int64_t kept =
        PartitionPoint(points, [&](int64_t k) { return sorted.keys[k] < dropped; });
    const int64_t count = Min(kept, kMostSampledPoints);
    if (i == 0) findings->report.sampled_values = count * ndim;
    // Zeros fill the rest, since the host downloads it before it knows the count.
    findings->sampled[i] = 0;
    if (at.quotient >= count) return;
    const int64_t place = count == kept ? at.quotient : at.quotient * kept / kMostSampledPoints;
    findings->sampled[i] = values[sorted.values[place] * ndim + at.remainder];
  });
}

Report FetchWithSample(Device& device, const SiteSearch& search, const Findings* findings,
                       SampledPoints& sampled) {
  const int64_t most_values = Min(search.points, kMostSampledPoints) * search.shape.ndim;
  const auto copy = std::make_unique<Findings>();
  device.Download(copy.get(), findings, offsetof(Findings, sampled) + most_values * sizeof(double));
  sampled.assign(copy->sampled, copy->sampled + copy->report.sampled_values);
  return copy->report;
}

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

struct Found {
  Report report;
  SampledPoints sampled;
};

// Fills `site` and `coords`, unless the report names a bad point. `to_sample` is null for
// FromCoords.
Found FindSites(Device& device, const SiteSearch& search, Cells cells, Findings* findings,
                const VoxelizeArgs* to_sample) {
  Report* report = &findings->report;
  const int ndim = cells.ndim;
  const int64_t points = search.points;
  const KeySpace space = MakeKeySpace(device, ndim, SlotsOfCells(device, search, cells), points,
                                      [=] __device__(int64_t point, SampleBox& box) {
                                        if (cells[point][0] < 0) return false;
                                        SetToSite(box, cells[point], ndim);
                                        return true;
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
  if (found.bad_point != kNoFault) return {found, {}};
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
  SampledPoints sampled;
  if (to_sample) {
    SampleKeptPoints(device, *to_sample, sorted, dropped, findings);
    found = FetchWithSample(device, search, findings, sampled);
  } else {
    found = Fetch(device, report);
  }
  RequireSiteCount(found.sites);
  if (found.duplicate != kNoFault) {
    const auto pair = FetchRow(device, sorted.values + found.duplicate - 1, 0, 2);
    RefuseDuplicate(pair[0], pair[1], FetchRow(device, cells.data, pair[1], 1 + ndim).data(), ndim);
  }

  int64_t* coords = search.allocate_coords(found.sites);
  ForEach(device, found.sites ? points : 0, [=] __device__(int64_t i) {
    if (distinct[i] == (i ? distinct[i - 1] : 0)) return;
    for (int c = 0; c <= ndim; ++c) {
      coords[(distinct[i] - 1) * (1 + ndim) + c] = cells[sorted.values[i]][c];
    }
  });
  return {found, std::move(sampled)};
}

template <class T>
SampledPoints VoxelizeAs(Device& device, const VoxelizeArgs& args) {
  const SiteSearch& search = args.search;
  const int ndim = search.shape.ndim;
  const int64_t batch = search.shape.batch;
  const int64_t per_sample = search.points / batch;
  const Cells cells{device.Scratch<int32_t>(search.points, 1 + ndim), ndim};
  const int64_t* splits = args.row_splits ? device.Upload(args.row_splits, batch) : nullptr;
  const T* points = static_cast<const T*>(args.points.data);
  const bool* mask = search.mask;
  const Voxels voxels = args.voxels;
  Findings* findings = NewFindings(device);
  ForEach(device, search.points, [=] __device__(int64_t index) {
    double point[kMaxDims];
    for (int a = 0; a < ndim; ++a) point[a] = points[index * ndim + a];
    const Placement placement =
        mask && !mask[index] ? Placement::kDropped : voxels.Place(point, ndim, cells[index] + 1);
    if (placement == Placement::kBeyondInt32) Lower(&findings->report.bad_point, index);
    const int64_t sample =
        splits ? PartitionPoint(batch, [&](int64_t b) { return splits[b] <= index; }) - 1
               : Division(index, per_sample).quotient;
    cells[index][0] = placement == Placement::kKept ? int32_t(sample) : -1;
  });
  Found found = FindSites(device, search, cells, findings, &args);
  const int64_t bad = found.report.bad_point;
  if (bad == kNoFault) return std::move(found.sampled);
  const auto given = FetchRow(device, points, bad, ndim);
  RefuseDistantPoint(bad, std::vector<double>(given.begin(), given.end()).data(), voxels, ndim);
}

}  // namespace

SampledPoints Voxelize(Device& device, const VoxelizeArgs& args) {
  if (args.search.points == 0) {
    args.search.allocate_coords(0);
    return {};
  }
  return args.points.is_double ? VoxelizeAs<double>(device, args) : VoxelizeAs<float>(device, args);
}

int64_t FromCoords(Device& device, const FromCoordsArgs& args) {
  const SiteSearch& search = args.search;
  if (search.points == 0) {
    search.allocate_coords(0);
    return 0;
  }
  const GridShape shape = search.shape;
  const IntegerPoints points = args.points;
  const Cells cells{device.Scratch<int32_t>(search.points, 1 + shape.ndim), shape.ndim};
  const bool* mask = search.mask;
  Findings* findings = NewFindings(device);
  ForEach(device, search.points, [=] __device__(int64_t point) {
    int64_t row[1 + kMaxDims];
    points.Read(point, shape.ndim, row);
    const bool wanted = !mask || mask[point];
    const bool inside = shape.Holds(row);
    if (wanted && !inside) Lower(&findings->report.bad_point, point);
    if (!wanted || !inside) row[0] = -1;
    for (int c = 0; c <= shape.ndim; ++c) cells[point][c] = int32_t(row[c]);
  });
  const Report found = FindSites(device, search, cells, findings, nullptr).report;
  if (found.bad_point == kNoFault) return -found.negated_samples;

  int64_t* row = device.Scratch<int64_t>(1 + shape.ndim);
  ForEach(device, 1, [=] __device__(int64_t) { points.Read(found.bad_point, shape.ndim, row); });
  RefuseOutside("coords", found.bad_point, FetchRow(device, row, 0, 1 + shape.ndim).data(), shape);
}

}  // namespace tfso::gpu
