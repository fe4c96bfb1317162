// The host waits once to learn how many bits the keys have, and once for the count of sites.
#include "cc/core/points/voxelize.h"

#include <cstddef>
#include <memory>
#include <vector>

#include "gpu/grids/grid.cuh"
#include "gpu/points/keys.cuh"
#include "gpu/running_totals.cuh"
#include "gpu/sort.h"

namespace tfso::gpu {
namespace {

// The samples that get a box when the batch size is above the number of points, as it is
// when FromCoords is to find it.
constexpr int64_t kLikelySamples = 1024;

struct Report {
  int64_t bad_point;  // The first that lies out of range.
  int64_t duplicate;  // The first sorted place that repeats a site, if that is an error.
  int64_t sites;
  Census census;
};

// The sampled points lie right behind the report, so that one download brings both.
struct Findings {
  Report report;
  double sampled[kMostSampledPoints * kMaxDims];
};

// A search between its two waits.
struct Search {
  KeySpace space;
  Findings* findings;
  Report found;  // At the first wait.
};

// `write_cell(point, cell)` returns false for a bad point, which it must drop.
template <class WriteCell>
Search PlacePoints(Device& device, const SiteSearch& search, WriteCell write_cell) {
  const int ndim = search.shape.ndim;
  const int64_t batch = search.shape.batch;
  const int64_t boxes = batch <= search.points ? batch : Min(search.points, kLikelySamples);
  Findings* findings = device.Scratch<Findings>(1);
  Report* report = &findings->report;
  const KeySpace space{{device.Scratch<int32_t>(search.points, 1 + ndim), search.points, ndim},
                       boxes,
                       device.Scratch<SampleBox>(boxes),
                       &report->census};
  ForEach(device, boxes, [=] __device__(int64_t sample) {
    space.Clear(sample);
    if (sample != 0) return;
    report->bad_point = kNoFault;
    report->duplicate = kNoFault;
    report->sites = 0;
  });
  FillBoxes(device, space, [=] __device__(int64_t point, int32_t* cell) {
    if (!write_cell(point, cell)) Lower(&report->bad_point, point);
  });
  return {space, findings, Fetch(device, report)};
}

// Dropped points come last, since no cell has the highest key of `bits` bits.
template <class Key, class Index>
Sorted<Key, Index> SortPoints(Device& device, KeySpace space, int bits) {
  const int64_t points = space.cells.count;
  const uint64_t dropped = (uint64_t{1} << bits) - 1;
  Key* keys = device.Scratch<Key>(points);
  Index* indices = device.Scratch<Index>(points);
  ForEach(device, points, [=] __device__(int64_t point) {
    keys[point] = Key(space.cells[point][0] < 0 ? dropped : space.KeyOf(point));
    indices[point] = Index(point);
  });
  return SortPairs(device, keys, indices, points, bits);
}

// Fills `site` and the findings, and returns a point of each site. `samples` of the kept points are
// copied from `values`, at even steps in the sorted order.
template <class Key, class Index>
const Index* NumberSites(Device& device, const SiteSearch& search, const Search& placed,
                         Sorted<Key, Index> sorted, PointValues values, int64_t samples) {
  const int ndim = search.shape.ndim;
  const bool unique = search.unique;
  const int64_t kept = placed.found.census.kept;
  int64_t* site = search.site;
  Findings* findings = placed.findings;
  Index* point_of_site = device.Scratch<Index>(kept);
  WithRunningTotals(
      device, search.points,
      [=] __device__(int64_t i) {
        const bool is_new = i < kept && (i == 0 || sorted.keys[i] != sorted.keys[i - 1]);
        return is_new ? 1u : 0u;
      },
      [=] __device__(int64_t i, uint64_t sites_before, uint64_t sites) {
        const Index point = sorted.values[i];
        site[point] = i < kept ? int64_t(sites) - 1 : -1;
        if (i >= kept) return;
        if (sites > sites_before) {
          point_of_site[sites_before] = point;
        } else if (unique) {
          Lower(&findings->report.duplicate, i);
        }
        if (i == kept - 1) findings->report.sites = sites;
        if (i >= samples) return;
        const int64_t sampled = sorted.values[samples == kept ? i : i * kept / kMostSampledPoints];
        for (int a = 0; a < ndim; ++a) findings->sampled[i * ndim + a] = values[sampled * ndim + a];
      });
  return point_of_site;
}

template <class Key, class Index>
SampledPoints WriteSites(Device& device, const SiteSearch& search, const Search& placed,
                         Sorted<Key, Index> sorted, PointValues values) {
  const Cells cells = placed.space.cells;
  const int64_t columns = 1 + cells.ndim;
  const int64_t samples = values.data ? Min(placed.found.census.kept, kMostSampledPoints) : 0;
  const Index* point_of_site = NumberSites(device, search, placed, sorted, values, samples);

  const auto findings = std::make_unique<Findings>();
  device.Download(findings.get(), placed.findings,
                  offsetof(Findings, sampled) + samples * cells.ndim * sizeof(double));
  const Report& found = findings->report;
  RequireSiteCount(found.sites);
  if (found.duplicate != kNoFault) {
    const auto pair = FetchRow(device, sorted.values + found.duplicate - 1, 0, 2);
    const auto cell = FetchRow(device, cells.data, pair[1], columns);
    RefuseDuplicate(pair[0], pair[1], cell.data(), cells.ndim);
  }

  int64_t* coords = search.allocate_coords(found.sites);
  ForEach(device, found.sites * columns, [=] __device__(int64_t i) {
    const Division at(i, columns);
    coords[i] = cells[point_of_site[at.quotient]][at.remainder];
  });
  return SampledPoints(findings->sampled, findings->sampled + samples * cells.ndim);
}

// Fills `site` and `coords`. It returns a sample of `values`, unless their data is null.
SampledPoints FindSites(Device& device, const SiteSearch& search, const Search& placed,
                        PointValues values) {
  const Census& census = placed.found.census;
  const bool has_keys = census.cells < kMaxCells && census.samples <= placed.space.box_count;
  if (!has_keys) {
    return WriteSites(device, search, placed, SortByCell(device, placed.space.cells), values);
  }
  const int bits = BitWidth(census.cells);
  SampledPoints sampled;
  WithSortTypes(bits, search.points, [&](auto key, auto index) {
    const auto sorted = SortPoints<decltype(key), decltype(index)>(device, placed.space, bits);
    sampled = WriteSites(device, search, placed, sorted, values);
  });
  return sampled;
}

template <class T>
SampledPoints VoxelizeAs(Device& device, const VoxelizeArgs& args) {
  const SiteSearch& search = args.search;
  const int ndim = search.shape.ndim;
  const int64_t batch = search.shape.batch;
  const int64_t per_sample = search.points / batch;
  const int64_t* splits = args.row_splits ? device.Upload(args.row_splits, batch) : nullptr;
  const T* points = static_cast<const T*>(args.points.data);
  const bool* mask = search.mask;
  const Voxels voxels = args.voxels;
  const Search placed = PlacePoints(device, search, [=] __device__(int64_t index, int32_t* cell) {
    double point[kMaxDims];
    for (int a = 0; a < ndim; ++a) point[a] = points[index * ndim + a];
    const Placement placement =
        mask && !mask[index] ? Placement::kDropped : voxels.Place(point, ndim, cell + 1);
    const int64_t sample =
        splits ? PartitionPoint(batch, [&](int64_t b) { return splits[b] <= index; }) - 1
               : Division(index, per_sample).quotient;
    cell[0] = placement == Placement::kKept ? int32_t(sample) : -1;
    return placement != Placement::kBeyondInt32;
  });
  const int64_t bad = placed.found.bad_point;
  if (bad == kNoFault) return FindSites(device, search, placed, args.points);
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
  const bool* mask = search.mask;
  const Search placed = PlacePoints(device, search, [=] __device__(int64_t point, int32_t* cell) {
    int64_t row[1 + kMaxDims];
    points.Read(point, shape.ndim, row);
    const bool wanted = !mask || mask[point];
    const bool inside = shape.Holds(row);
    if (!wanted || !inside) row[0] = -1;
    for (int c = 0; c <= shape.ndim; ++c) cell[c] = int32_t(row[c]);
    return !wanted || inside;
  });
  const int64_t bad = placed.found.bad_point;
  if (bad == kNoFault) {
    FindSites(device, search, placed, {});
    return placed.found.census.samples;
  }

  int64_t* row = device.Scratch<int64_t>(1 + shape.ndim);
  ForEach(device, 1, [=] __device__(int64_t) { points.Read(bad, shape.ndim, row); });
  RefuseOutside("coords", bad, FetchRow(device, row, 0, 1 + shape.ndim).data(), shape);
}

}  // namespace tfso::gpu
