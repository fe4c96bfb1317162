#include "cc/core/points/lookup.h"

#include <utility>

#include "cc/cpu/device.h"
#include "cc/cpu/grids/keys.h"
#include "cc/cpu/points/sample.h"

namespace tfso::cpu {
namespace {

constexpr uint64_t kNoKey = UINT64_MAX;

// One binary search waits for a load at every step. So many of them take each step together, which
// lets the processor overlap their loads.
constexpr int kSearchesAtOnce = 64;

KeySpace SpaceOf(Device& device, const Sites& sites) {
  return {device, sites.shape.ndim, sites.count, [&](int64_t begin, int64_t end, auto& box_of) {
            for (int64_t row = begin; row < end; ++row) {
              box_of(sites.Row(row)[0]).IncludePosition(sites.Row(row) + 1, sites.shape.ndim);
            }
          }};
}

// The sorted keys of sites that keep the rules. A key's top bits choose its bucket, and there are
// about as many buckets as sites, so a search has only the last few of its steps to take.
class SiteKeys {
 public:
  // `space` is that of the sites, and has keys.
  SiteKeys(Device& device, const Sites& sites, KeySpace space)
      : count_(sites.count),
        space_(std::move(space)),
        keys_(device.Scratch<uint64_t>(sites.count + 1)),
        bucket_shift_(Max(0, BitWidth(space_.cells()) - BitWidth(sites.count))),
        buckets_((space_.cells() >> bucket_shift_) + 1),
        bucket_starts_(device.Scratch<uint32_t>(buckets_ + 1)) {
    device.ParallelRanges(count_, kRowGrain, [&](int64_t begin, int64_t end) {
      const SampleBox* box = space_.OfSample(sites.Row(begin)[0]);
      for (int64_t row = begin; row < end; ++row) {
        if (box->sample != sites.Row(row)[0]) ++box;
        keys_[row] = box->Key(sites.Row(row) + 1, sites.shape.ndim);
      }
    });
    keys_[count_] = kMaxCells;  // A search may end here. It is no cell's key, and not kNoKey.
    std::fill_n(bucket_starts_, buckets_ + 1, 0);
    for (int64_t row = 0; row < count_; ++row) bucket_starts_[BucketOf(keys_[row]) + 1] = row + 1;
    for (int64_t bucket = 1; bucket <= buckets_; ++bucket) {
      bucket_starts_[bucket] = std::max(bucket_starts_[bucket], bucket_starts_[bucket - 1]);
    }
  }

  // Of a sample index and a position. kNoKey if that is outside every box.
  uint64_t KeyOf(const int64_t* cell, int ndim) const {
    const SampleBox* box = space_.OfSample(cell[0]);
    if (!box) return kNoKey;
    for (int a = 0; a < ndim; ++a) {
      if (!box->Holds(a, cell[1 + a])) return kNoKey;
    }
    return box->Key(cell + 1, ndim);
  }

  // Writes the keys of the 2^kDims cells from `cell` on.
  template <int kDims>
  void CornerKeys(const int64_t* cell, uint64_t* keys) const {
    const SampleBox* box = space_.OfSample(cell[0]);
    bool are_all_inside = box != nullptr;
    for (int a = 0; a < kDims && are_all_inside; ++a) {
      are_all_inside = box->Holds(a, cell[1 + a]) && box->Holds(a, cell[1 + a] + 1);
    }
    if (are_all_inside) {
      // Each axis doubles the corners that are known, by a step along it.
      keys[0] = box->Key(cell + 1, kDims);
      uint64_t step = 1;
      for (int a = kDims - 1; a >= 0; --a) {
        const int known = 1 << (kDims - 1 - a);
        for (int corner = 0; corner < known; ++corner) keys[known + corner] = keys[corner] + step;
        step *= box->Length(a);
      }
      return;
    }
    for (int corner = 0; corner < 1 << kDims; ++corner) {
      int64_t moved[1 + kDims] = {cell[0]};
      for (int a = 0; a < kDims; ++a) {
        moved[1 + a] = cell[1 + a] + CornersArgs::StepOf(corner, a, kDims);
      }
      keys[corner] = KeyOf(moved, kDims);
    }
  }

  // `wanted` has `searches` runs of kRun keys. Within a run, those that are not kNoKey are
  // consecutive numbers, so one search finds them all.
  template <int kRun>
  void Find(const uint64_t* wanted, int searches, int64_t* rows) const {
    uint64_t least[kSearchesAtOnce];
    int64_t at[kSearchesAtOnce];
    int64_t longest = 0;
    for (int s = 0; s < searches; ++s) {
      least[s] = std::min(wanted[s * kRun], wanted[s * kRun + kRun - 1]);
      const int64_t bucket = BucketOf(least[s]);
      at[s] = bucket_starts_[bucket];
      longest = Max(longest, bucket_starts_[bucket + 1] - at[s]);
    }
    // All search ranges of one length, each of which holds its bucket.
    for (int s = 0; s < searches; ++s) at[s] = Min(at[s], count_ - longest);
    for (int64_t left = longest; left > 0; left /= 2) {
      for (int s = 0; s < searches; ++s) {
        // A mask, because a branch would be mispredicted half the time.
        at[s] += (left + 1) / 2 & -int64_t{keys_[at[s] + left / 2] < least[s]};
      }
    }
    for (int i = 0; i < searches * kRun; ++i) {
      const bool is_found = keys_[at[i / kRun]] == wanted[i];
      rows[i] = is_found ? at[i / kRun] : -1;
      at[i / kRun] += is_found;
    }
  }

 private:
  int64_t BucketOf(uint64_t key) const {
    return std::min<uint64_t>(key >> bucket_shift_, buckets_ - 1);
  }

  const int64_t count_;
  const KeySpace space_;
  uint64_t* const keys_;
  const int bucket_shift_;
  const int64_t buckets_;
  uint32_t* const bucket_starts_;  // The first row of each bucket, and then the number of rows.
};

template <int kDims>
void FindCorners(const SiteKeys& keys, const CornersArgs args, int64_t begin, int64_t end) {
  constexpr int kCorners = 1 << kDims;
  constexpr int kPointsAtOnce = 2 * kSearchesAtOnce / kCorners;
  for (int64_t first = begin; first < end; first += kPointsAtOnce) {
    const int points = Min(kPointsAtOnce, end - first);
    uint64_t wanted[kPointsAtOnce * kCorners];
    double fractions[kPointsAtOnce][kDims];
    for (int p = 0; p < points; ++p) {
      int64_t cell[1 + kDims];
      args.Locate(first + p, kDims, cell, fractions[p]);
      keys.CornerKeys<kDims>(cell, wanted + p * kCorners);
    }
    keys.Find<2>(wanted, points * kCorners / 2, args.rows + first * kCorners);
    for (int p = 0; p < points; ++p) args.Weigh(first + p, kDims, fractions[p]);
  }
}

void LookupWithoutKeys(Device& device, const LookupArgs& args) {
  const Sites& sites = args.grid.sites;
  device.ParallelRanges(args.count, kRowGrain / 4, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t* cell = args.positions + i * (1 + sites.shape.ndim);
      args.rows[i] = RowIfAt(sites, cell, sites.RowsBefore(cell));
    }
  });
}

void CornersWithoutKeys(Device& device, const CornersArgs& args) {
  const Sites& sites = args.grid.sites;
  const int ndim = args.ndim();
  device.ParallelRanges(args.count, kRowGrain / 16, [&](int64_t begin, int64_t end) {
    for (int64_t point = begin; point < end; ++point) {
      int64_t low[1 + kMaxDims];
      double fraction[kMaxDims];
      args.Locate(point, ndim, low, fraction);
      // Two corners are a step apart along the last axis, so one search finds both.
      for (int corner = 0; corner < args.corners(); corner += 2) {
        int64_t cell[1 + kMaxDims] = {low[0]};
        for (int a = 0; a < ndim; ++a) cell[1 + a] = low[1 + a] + args.StepOf(corner, a, ndim);
        int64_t* rows = args.rows + point * args.corners() + corner;
        const int64_t at = sites.RowsBefore(cell);
        rows[0] = RowIfAt(sites, cell, at);
        ++cell[ndim];
        rows[1] = RowIfAt(sites, cell, at + (rows[0] >= 0));
      }
      args.Weigh(point, ndim, fraction);
    }
  });
}

}  // namespace

void Lookup(Device& device, const LookupArgs& args) {
  CheckSites(device, "coords", args.grid.sites);
  KeySpace space = SpaceOf(device, args.grid.sites);
  if (!space.has_keys()) return LookupWithoutKeys(device, args);
  const SiteKeys keys(device, args.grid.sites, std::move(space));
  const int ndim = args.grid.sites.shape.ndim;
  device.ParallelRanges(args.count, kRowGrain, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += kSearchesAtOnce) {
      const int count = Min(kSearchesAtOnce, end - first);
      uint64_t wanted[kSearchesAtOnce];
      for (int i = 0; i < count; ++i) {
        wanted[i] = keys.KeyOf(args.positions + (first + i) * (1 + ndim), ndim);
      }
      keys.Find<1>(wanted, count, args.rows + first);
    }
  });
}

void Corners(Device& device, const CornersArgs& args) {
  CheckSites(device, "coords", args.grid.sites);
  KeySpace space = SpaceOf(device, args.grid.sites);
  if (!space.has_keys()) return CornersWithoutKeys(device, args);
  const SiteKeys keys(device, args.grid.sites, std::move(space));
  WithCount<kMaxDims>(args.ndim(), [&](auto dims) {
    device.ParallelRanges(args.count, kRowGrain / 4, [&](int64_t begin, int64_t end) {
      FindCorners<dims>(keys, args, begin, end);
    });
  });
}

SampledPoints SampleWithinReach(Device&, const CornersArgs& args) {
  return SamplePoints(args.points, args.count, args.ndim(),
                      [&](int64_t point) { return args.IsWithinReach(point); });
}

}  // namespace tfso::cpu
