#include "cc/core/points/lookup.h"

#include "cc/cpu/device.h"
#include "cc/cpu/grids/keys.h"

namespace tfso::cpu {
namespace {

constexpr uint64_t kNoKey = UINT64_MAX;

// One binary search waits for a load at every step. So many of them take each step together, which
// lets the processor overlap their loads.
constexpr int kSearchesAtOnce = 64;

// The sorted keys of sites that keep the rules.
class SiteKeys {
 public:
  SiteKeys(Device& device, const Sites& sites)
      : count_(sites.count),
        space_(device, sites.shape.ndim, sites.count,
               [&](int64_t begin, int64_t end, auto& box_of) {
                 for (int64_t row = begin; row < end; ++row) {
                   box_of(sites.Row(row)[0]).IncludePosition(sites.Row(row) + 1, sites.shape.ndim);
                 }
               }),
        keys_(device.Scratch<uint64_t>(sites.count + 1)) {
    device.ParallelRanges(count_, kRowGrain, [&](int64_t begin, int64_t end) {
      const SampleBox* box = space_.OfSample(sites.Row(begin)[0]);
      for (int64_t row = begin; row < end; ++row) {
        if (box->sample != sites.Row(row)[0]) ++box;
        keys_[row] = box->Key(sites.Row(row) + 1, sites.shape.ndim);
      }
    });
    keys_[count_] = kMaxCells;  // A search may end here. It is no cell's key, and not kNoKey.
  }

  // Writes the keys of the kSize^ndim cells from `cell` on, or kNoKey for one outside every box.
  template <int kSize>
  void KeysFrom(const int64_t* cell, int ndim, uint64_t* keys) const {
    const SampleBox* box = space_.OfSample(cell[0]);
    for (int corner = 0; corner < (kSize == 1 ? 1 : 1 << ndim); ++corner) {
      int64_t position[kMaxDims];
      bool is_inside = box != nullptr;
      for (int a = 0; a < ndim; ++a) {
        position[a] = cell[1 + a] + CornersArgs::StepOf(corner, a, ndim);
        is_inside = is_inside && box->Holds(a, position[a]);
      }
      keys[corner] = is_inside ? box->Key(position, ndim) : kNoKey;
    }
  }

  // `wanted` has `searches` runs of kRun keys. Within a run, those that are not kNoKey are
  // consecutive numbers, so one search finds them all.
  template <int kRun>
  void Find(const uint64_t* wanted, int searches, int64_t* rows) const {
    uint64_t least[kSearchesAtOnce];
    int64_t at[kSearchesAtOnce] = {};
    for (int s = 0; s < searches; ++s) {
      least[s] = std::min(wanted[s * kRun], wanted[s * kRun + kRun - 1]);
    }
    for (int64_t left = count_; left > 0; left /= 2) {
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
  const int64_t count_;
  const KeySpace space_;
  uint64_t* const keys_;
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
      keys.KeysFrom<2>(cell, kDims, wanted + p * kCorners);
    }
    keys.Find<2>(wanted, points * kCorners / 2, args.rows + first * kCorners);
    for (int p = 0; p < points; ++p) args.Weigh(first + p, kDims, fractions[p]);
  }
}

}  // namespace

void Lookup(Device& device, const LookupArgs& args) {
  CheckSites(device, "coords", args.grid.sites);
  const SiteKeys keys(device, args.grid.sites);
  const int ndim = args.grid.sites.shape.ndim;
  device.ParallelRanges(args.count, kRowGrain, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += kSearchesAtOnce) {
      const int count = Min(kSearchesAtOnce, end - first);
      uint64_t wanted[kSearchesAtOnce];
      for (int i = 0; i < count; ++i) {
        keys.KeysFrom<1>(args.positions + (first + i) * (1 + ndim), ndim, wanted + i);
      }
      keys.Find<1>(wanted, count, args.rows + first);
    }
  });
}

void Corners(Device& device, const CornersArgs& args) {
  CheckSites(device, "coords", args.grid.sites);
  const SiteKeys keys(device, args.grid.sites);
  WithCount<kMaxDims>(args.ndim(), [&](auto dims) {
    device.ParallelRanges(args.count, kRowGrain / 4, [&](int64_t begin, int64_t end) {
      FindCorners<dims>(keys, args, begin, end);
    });
  });
}

}  // namespace tfso::cpu
