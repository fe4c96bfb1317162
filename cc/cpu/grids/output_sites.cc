#include "cc/cpu/grids/output_sites.h"

#include "cc/cpu/grids/keys.h"
#include "cc/cpu/grids/sort_cells.h"
#include "cc/cpu/sort.h"

namespace tfso::cpu {
namespace {

struct Candidate {
  uint64_t key;
};

// Whether the windows lie side by side, as in most downsampling, so that a site is in one of them.
bool IsTiled(const Geometry& geometry) {
  return !geometry.transposed &&
         std::all_of(geometry.axes, geometry.axes + geometry.ndim, [](const WindowAxis& axis) {
           return axis.size == axis.stride && axis.dilation == 1;
         });
}

// The output positions that one input site reaches: every combination of a position from each
// axis's progression.
template <int kDims, bool kTiled>
struct Reach {
  Progression along[kDims];
  int64_t count = 1;

  Reach(const Geometry& geometry, const int64_t* row) {
    for (int a = 0; a < kDims; ++a) {
      if constexpr (kTiled) {
        const WindowAxis& axis = geometry.axes[a];
        const int64_t extent = geometry.output.extent[a];
        along[a] = {FloorDiv(row[1 + a] + axis.pad, axis.stride), 1, 1};
        // As an unsigned number, a negative position is above every extent.
        const bool inside = extent == kUnbounded || uint64_t(along[a].first) < uint64_t(extent);
        if (!inside) count = 0;
      } else {
        along[a] = geometry.Reached(a, row[1 + a]);
        count *= Max(0, along[a].count);
      }
    }
  }

  // Writes their keys from `next` on, and returns the end. `prefix` is the part of a key that the
  // axes before kAxis give.
  template <int kAxis = 0>
  Candidate* Write(const SampleBox& box, uint64_t prefix, Candidate* next) const {
    if constexpr (kAxis == kDims) {
      next->key = box.first_key + prefix;
      return next + 1;
    } else {
      const Progression& p = along[kAxis];
      const uint64_t start = prefix * box.Length(kAxis) + (p.first - box.low[kAxis]);
      for (int64_t i = 0; i < p.count; ++i) next = Write<kAxis + 1>(box, start + i * p.step, next);
      return next;
    }
  }

  // Writes the position of one of them, by its number below `count`.
  void WritePosition(int64_t number, int32_t* position) const {
    for (int a = kDims - 1; a >= 0; --a) {
      const Division at(number, along[a].count);
      position[a] = static_cast<int32_t>(along[a].first + at.remainder * along[a].step);
      number = at.quotient;
    }
  }
};

// Makes a site of each distinct key, with `write_row(item, row)`.
template <int kDims, class Item, class WriteRow>
Sites DistinctSites(Device& device, const BuildTableArgs& args, const Item* sorted, int64_t total,
                    WriteRow write_row) {
  const std::vector<int64_t> rows =
      ChunkOffsets(device, total, [&](int64_t i) { return HasNewKey(sorted, i); });
  RequireSiteCount(rows.back());
  int64_t* coords = args.allocate_coords(rows.back());
  device.ParallelRanges(total, kRowGrain, [&](int64_t begin, int64_t end) {
    int64_t* row = coords + rows[begin / kRowGrain] * (1 + kDims);
    for (int64_t i = begin; i < end; ++i) {
      if (!HasNewKey(sorted, i)) continue;
      write_row(sorted[i], row);
      row += 1 + kDims;
    }
  });
  return {coords, rows.back(), args.geometry.output};
}

// `starts` has the number of candidates before each chunk of input rows, and then all of them.
template <int kDims>
Sites FindWithoutKeys(Device& device, const BuildTableArgs& args,
                      const std::vector<int64_t>& starts) {
  const int64_t total = starts.back();
  Cell<kDims>* cells = device.Scratch<Cell<kDims>>(total);
  KeyedSlot* candidates = device.Scratch<KeyedSlot>(total);
  device.ParallelRanges(args.input.count, kRowGrain, [&](int64_t begin, int64_t end) {
    int64_t slot = starts[begin / kRowGrain];
    for (int64_t row = begin; row < end; ++row) {
      const Reach<kDims, false> reach(args.geometry, args.input.Row(row));
      for (int64_t number = 0; number < reach.count; ++number, ++slot) {
        cells[slot][0] = static_cast<int32_t>(args.input.Row(row)[0]);
        reach.WritePosition(number, &cells[slot][1]);
        candidates[slot] = {0, slot};
      }
    }
  });
  const KeyedSlot* sorted = SortByCell<kDims>(device, candidates, total, cells);
  return DistinctSites<kDims>(device, args, sorted, total, [&](KeyedSlot candidate, int64_t* row) {
    std::copy_n(cells[candidate.slot].data(), 1 + kDims, row);
  });
}

template <int kDims, bool kTiled>
Sites Find(Device& device, const BuildTableArgs& args) {
  const Sites& input = args.input;
  uint16_t* counts = device.Scratch<uint16_t>(input.count);
  const KeySpace space(device, kDims, input.count, [&](int64_t begin, int64_t end, auto& box_of) {
    for (int64_t row = begin; row < end; ++row) {
      const Reach<kDims, kTiled> reach(args.geometry, input.Row(row));
      counts[row] = static_cast<uint16_t>(reach.count);
      if (reach.count == 0) continue;
      SampleBox& box = box_of(input.Row(row)[0]);
      for (int a = 0; a < kDims; ++a) {
        const Progression& p = reach.along[a];
        RequireInt32(p, a);
        box.Include(a, p.first, p.last());
      }
    }
  });

  const std::vector<int64_t> starts =
      ChunkOffsets(device, input.count, [&](int64_t row) { return counts[row]; });
  if (!space.has_keys()) return FindWithoutKeys<kDims>(device, args, starts);
  const int64_t total = starts.back();
  Candidate* candidates = device.Scratch<Candidate>(total);
  device.ParallelRanges(input.count, kRowGrain, [&](int64_t begin, int64_t end) {
    Candidate* next = candidates + starts[begin / kRowGrain];
    SampleBox box = SampleBox::Empty(-1);
    for (int64_t row = begin; row < end; ++row) {
      if (counts[row] == 0) continue;
      if (input.Row(row)[0] != box.sample) box = *space.OfSample(input.Row(row)[0]);
      next = Reach<kDims, kTiled>(args.geometry, input.Row(row)).Write(box, 0, next);
    }
  });
  const Candidate* sorted = SortByKey(device, candidates, total, space.cells());
  return DistinctSites<kDims>(device, args, sorted, total, [&](Candidate candidate, int64_t* row) {
    space.OfKey(candidate.key).Decode(candidate.key, kDims, row);
  });
}

}  // namespace

Sites FindOutputSites(Device& device, const BuildTableArgs& args) {
  Sites sites;
  WithCount<kMaxDims>(args.geometry.ndim, [&](auto dims) {
    sites =
        IsTiled(args.geometry) ? Find<dims, true>(device, args) : Find<dims, false>(device, args);
  });
  return sites;
}

}  // namespace tfso::cpu
