#include "cc/core/points/voxelize.h"
#include "cc/core/exact_floats.h"
#include "cc/cpu/device.h"
#include "cc/cpu/grids/keys.h"
#include "cc/cpu/grids/sort_cells.h"
#include "cc/cpu/points/sample.h"
#include "cc/cpu/sort.h"

namespace tfso::cpu {
namespace {

// A run is a stretch of consecutive points in one cell. A scanner gives many, so sorting runs is
// quicker than sorting points. Each run has a slot. A chunk of kRowGrain points owns the slots with
// its points' numbers, and fills them from the first, so chunks can work independently.
template <int kDims>
struct Runs {
  Cell<kDims>* cells;            // By slot.
  std::vector<int64_t> offsets;  // The runs before each chunk, and then all of them.

  // Sets `search.site` to each point's slot.
  template <class Locate>
  Runs(Device& device, const SiteSearch& search, Locate locate)
      : cells(device.Scratch<Cell<kDims>>(search.points)),
        offsets(CeilDiv(search.points, kRowGrain) + 1) {
    device.ParallelRanges(search.points, kRowGrain, [&](int64_t begin, int64_t end) {
      // Local copies can stay in registers, since the stores below cannot change them.
      const Locate own_locate = locate;
      const bool* mask = search.mask;
      const bool unique = search.unique;
      int64_t* site = search.site;
      Cell<kDims> last{-1};
      int64_t slot = begin - 1;
      for (int64_t point = begin; point < end; ++point) {
        Cell<kDims> cell;
        if ((mask && !mask[point]) || !own_locate(point, cell.data())) {
          site[point] = -1;
          continue;
        }
        // Where runs end cannot be predicted, so this has no branch. With `unique` every point is a
        // run of its own, so that duplicates show after the sort.
        int32_t differs = unique ? 1 : 0;
        for (int c = 0; c <= kDims; ++c) {
          differs |= cell[c] ^ last[c];
          last[c] = cell[c];
        }
        slot += differs != 0;
        site[point] = slot;
        for (int c = 0; c <= kDims; ++c) cells[slot][c] = cell[c];
      }
      offsets[begin / kRowGrain + 1] = slot + 1 - begin;
    });
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  }

  // Calls `body(run, slot)` for the runs of the chunk that starts at point `begin`.
  template <class Body>
  void ForChunk(int64_t begin, Body&& body) const {
    const int64_t first = offsets[begin / kRowGrain];
    const int64_t count = offsets[begin / kRowGrain + 1] - first;
    for (int64_t i = 0; i < count; ++i) body(first + i, begin + i);
  }
};

// `locate(point, cell)` writes a point's sample index and position, or returns false to drop it.
template <int kDims, class Locate>
KeySpace FindSites(Device& device, const SiteSearch& search, Locate locate) {
  const Runs<kDims> runs(device, search, locate);
  const int64_t count = runs.offsets.back();
  const auto* cells = runs.cells;
  KeySpace space(device, kDims, search.points, [&](int64_t begin, int64_t, auto& box_of) {
    runs.ForChunk(begin, [&](int64_t, int64_t slot) {
      box_of(cells[slot][0]).IncludePosition(&cells[slot][1], kDims);
    });
  });

  KeyedSlot* keyed = device.Scratch<KeyedSlot>(count);
  device.ParallelRanges(search.points, kRowGrain, [&](int64_t begin, int64_t) {
    SampleBox box = SampleBox::Empty(-1);
    runs.ForChunk(begin, [&](int64_t run, int64_t slot) {
      if (cells[slot][0] != box.sample) box = *space.OfSample(cells[slot][0]);
      keyed[run] = {box.Key(&cells[slot][1], kDims), slot};
    });
  });
  const KeyedSlot* sorted = space.has_keys() ? SortByKey(device, keyed, count, space.cells())
                                             : SortByCell<kDims>(device, keyed, count, cells);

  const std::vector<int64_t> rows =
      ChunkOffsets(device, count, [&](int64_t i) { return HasNewKey(sorted, i); });
  RequireSiteCount(rows.back());
  if (search.unique && rows.back() < count) {
    int64_t i = 0;
    while (HasNewKey(sorted, i)) ++i;
    const auto point = [&](int64_t slot) {
      return std::find(search.site, search.site + search.points, slot) - search.site;
    };
    RefuseDuplicate(point(sorted[i - 1].slot), point(sorted[i].slot), cells[sorted[i].slot].data(),
                    kDims);
  }
  int64_t* coords = search.allocate_coords(rows.back());
  int32_t* row_of = device.Scratch<int32_t>(search.points);
  device.ParallelRanges(count, kRowGrain, [&](int64_t begin, int64_t end) {
    const int64_t first_row = rows[begin / kRowGrain];
    int64_t row = first_row - 1;
    for (int64_t i = begin; i < end; ++i) {
      // Where a new site starts cannot be predicted. Counting, and writing a site's coords again
      // for each of its runs, is cheaper than a branch.
      row += HasNewKey(sorted, i);
      row_of[sorted[i].slot] = static_cast<int32_t>(row);
      if (row < first_row) continue;  // The task before this one writes that row.
      std::copy_n(cells[sorted[i].slot].data(), 1 + kDims, coords + row * (1 + kDims));
    }
  });
  device.ParallelRanges(search.points, kRowGrain,
                        [=, site = search.site](int64_t begin, int64_t end) {
                          for (int64_t i = begin; i < end; ++i) {
                            site[i] = site[i] < 0 ? -1 : row_of[site[i]];
                          }
                        });
  return space;
}

}  // namespace

SampledPoints Voxelize(Device& device, const VoxelizeArgs& args) {
  const ExactFloats exact;  // Or -1e-45 would fall in voxel 0, not -1.
  const int64_t batch = args.search.shape.batch;
  const int64_t per_sample = args.search.points / Max(1, batch);
  const auto sample_of = [=, splits = args.row_splits](int64_t point) -> int64_t {
    if (!splits) return batch == 1 ? 0 : point / per_sample;
    return std::upper_bound(splits, splits + batch, point) - splits - 1;
  };
  WithCount<kMaxDims>(args.search.shape.ndim, [&](auto dims) {
    constexpr int kDims = dims;
    FindSites<kDims>(device, args.search, [&](int64_t index, int32_t* cell) {
      double point[kDims];
      for (int a = 0; a < kDims; ++a) point[a] = args.points[index * kDims + a];
      const Placement placement = args.voxels.Place(point, kDims, cell + 1);
      if (placement == Placement::kBeyondInt32) {
        RefuseDistantPoint(index, point, args.voxels, kDims);
      }
      cell[0] = static_cast<int32_t>(sample_of(index));
      return placement == Placement::kKept;
    });
  });
  return SamplePoints(args.points, args.search.points, args.search.shape.ndim,
                      [&](int64_t point) { return args.search.site[point] >= 0; });
}

int64_t FromCoords(Device& device, const FromCoordsArgs& args) {
  int64_t samples = 0;
  WithCount<kMaxDims>(args.search.shape.ndim, [&](auto dims) {
    constexpr int kDims = dims;
    const KeySpace space = FindSites<kDims>(device, args.search, [&](int64_t point, int32_t* cell) {
      int64_t row[1 + kMaxDims];
      args.points.Read(point, kDims, row);
      if (!args.search.shape.Holds(row)) RefuseOutside("coords", point, row, args.search.shape);
      std::copy_n(row, 1 + kDims, cell);
      return true;
    });
    if (!space.boxes().empty()) samples = space.boxes().back().sample + 1;
  });
  return samples;
}

}  // namespace tfso::cpu
