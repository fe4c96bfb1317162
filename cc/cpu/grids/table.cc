// Fills the table by walking two sorted lists together. For one tap, each coarse row wants one fine
// key, and these wanted keys rise with the rows. So a cursor into the fine side's sorted keys only
// ever moves forward.
#include <algorithm>

#include "cc/core/grids/table.h"
#include "cc/cpu/device.h"
#include "cc/cpu/grids/keys.h"
#include "cc/cpu/grids/output_sites.h"
#include "cc/cpu/grids/row_walker.h"

namespace tfso::cpu {
namespace {

// The coarse rows that are walked at a time.
constexpr int64_t kWalkRows = 1024;
// The keys that a cursor compares at once. It usually moves by fewer.
constexpr int kLookahead = 4;
// The most taps that share one search.
constexpr int kMaxRun = 3;

// Sets `inverse[entries[i]]` to `first + i`, for the entries below `limit`.
void Invert(const uint32_t* entries, int64_t first, int64_t count, uint32_t* inverse,
            int64_t limit) {
  // Whether an entry is present cannot be predicted, so the loop has no branch on it. It picks the
  // destination by arithmetic, and absent entries are written to `ignored`.
  uint32_t ignored;
  uint32_t* const bases[] = {&ignored, inverse};
  for (int64_t i = 0; i < count; ++i) {
    const bool present = entries[i] < limit;
    bases[present][entries[i] * present] = static_cast<uint32_t>(first + i);
  }
}

// How many of the next few keys are below `wanted`. Counting needs no branch.
inline int64_t CountBelow(const uint64_t* keys, uint64_t wanted) {
  int64_t below = 0;
  for (int i = 0; i < kLookahead; ++i) below += keys[i] < wanted;
  return below;
}

// Advance for a long way: doubles its leaps until one overshoots, and then halves them.
__attribute__((noinline)) int64_t Gallop(const uint64_t* keys, int64_t count, int64_t cursor,
                                         uint64_t wanted) {
  int64_t leap = 2 * kLookahead;
  while (cursor + leap < count && keys[cursor + leap] < wanted) {
    cursor += leap;
    leap *= 2;
  }
  for (leap = Min(leap, count - cursor); leap > kLookahead; leap /= 2) {
    // A mask of all ones or none, since the compiler would turn a condition into a slower branch.
    const int64_t if_below = -int64_t{keys[cursor + leap / 2] < wanted};
    cursor += if_below & ((leap + 1) / 2);
  }
  return cursor + CountBelow(keys + cursor, wanted);
}

// Moves a cursor to the first key that is not below `wanted`. `keys` ends in kLookahead sentinels.
inline int64_t Advance(const uint64_t* keys, int64_t count, int64_t cursor, uint64_t wanted) {
  const int64_t step = CountBelow(keys + cursor, wanted);
  return __builtin_expect(step < kLookahead, 1) ? cursor + step
                                                : Gallop(keys, count, cursor + step, wanted);
}

// The keys of the fine side, if its space has any.
template <int kDims>
struct FineKeys {
  const Sites sites;
  const KeySpace space;
  const int64_t count;
  uint64_t* const keys;

  FineKeys(Device& device, const Sites& fine)
      : sites(fine),
        space(device, kDims, fine.count,
              [coords = fine.coords](int64_t begin, int64_t end, auto& box_of) {
                for (int64_t row = begin; row < end; ++row) {
                  const int64_t* coord = coords + row * (1 + kDims);
                  box_of(coord[0]).IncludePosition(coord + 1, kDims);
                }
              }),
        count(fine.count),
        keys(device.Scratch<uint64_t>(count + kLookahead)) {
    if (!space.has_keys()) return;
    device.ParallelRanges(count, kRowGrain, [&](int64_t begin, int64_t end) {
      SampleBox box = SampleBox::Empty(-1);
      for (int64_t row = begin; row < end; ++row) {
        const int64_t* coord = fine.coords + row * (1 + kDims);
        if (coord[0] != box.sample) box = *space.OfSample(coord[0]);
        keys[row] = box.Key(coord + 1, kDims);
      }
    });
    std::fill_n(keys + count, kLookahead, kMaxCells);
  }
};

// Finds the neighbours of up to kWalkRows coarse rows of one sample.
template <int kDims>
class Walker {
 public:
  Walker(const Geometry& geometry, const FineKeys<kDims>& fine, const SampleBox& box,
         const int64_t* coords, int64_t rows)
      : geometry_(geometry), fine_(fine), box_(box), coords_(coords), rows_(rows) {
    WindowAxis axes[kDims];
    std::copy_n(geometry.axes, kDims, axes);
    for (int64_t row = 0; row < rows; ++row) {
      int64_t corner[kDims];
      bool inside = true;
      for (int a = 0; a < kDims; ++a) {
        corner[a] = axes[a].Fine(Position(row)[a], 0);
        // Bitwise, to keep branches out of this loop.
        inside &= (corner[a] >= box_.low[a]) & (corner[a] + axes[a].Span() - 1 <= box_.high[a]);
      }
      corners_[row] = box_.Key(corner, kDims);
      interior_[row] = inside;
    }
  }

  // Writes the fine row or kAbsent of each row, for kRun taps whose keys are consecutive, and so
  // share one search. The taps' results lie `pitch` apart.
  template <int kRun>
  void Walk(int64_t first_tap, uint32_t* out, int64_t pitch) const {
    int64_t taps[kDims];
    for (int a = kDims - 1; a >= 0; --a) {
      taps[a] = first_tap % geometry_.axes[a].size;
      first_tap /= geometry_.axes[a].size;
    }
    uint64_t offset = 0;
    for (int a = 0; a < kDims; ++a) {
      offset = offset * box_.Length(a) + geometry_.axes[a].dilation * taps[a];
    }

    const uint64_t* keys = fine_.keys;
    const int64_t count = fine_.count;
    const int64_t rows = rows_;
    int64_t cursor = 0;
    for (int64_t row = 0; row < rows; ++row) {
      const uint64_t wanted = corners_[row] + offset;
      if (__builtin_expect(!interior_[row], 0)) {
        cursor = WalkBorder(row, taps, kRun, cursor, wanted, out + row, pitch);
        continue;
      }
      cursor = Advance(keys, count, cursor, wanted);
      int64_t at = cursor;
      for (int t = 0; t < kRun; ++t) out[t * pitch + row] = Match(keys, wanted + t, at);
    }
  }

 private:
  const int64_t* Position(int64_t row) const { return coords_ + row * (1 + kDims) + 1; }

  // If the key at `at` is the wanted one, returns that row and steps past it. Otherwise returns
  // kAbsent. About half of all neighbours exist, so a branch here would often be mispredicted.
  static uint32_t Match(const uint64_t* keys, uint64_t wanted, int64_t& at) {
    const uint32_t found = keys[at] == wanted;
    const uint32_t row = static_cast<uint32_t>(at);
    at += found;
    return row | (found - 1);  // 0 - 1 is all ones, which is kAbsent.
  }

  // Walk's step for a row whose window leaves the bounding box. The key of a position outside the
  // box belongs to some other cell, so only the taps inside are looked up. Returns the new cursor.
  __attribute__((noinline)) int64_t WalkBorder(int64_t row, const int64_t* taps, int run,
                                               int64_t cursor, uint64_t wanted, uint32_t* out,
                                               int64_t pitch) const {
    constexpr int kLast = kDims - 1;
    const int64_t start = geometry_.axes[kLast].Fine(Position(row)[kLast], taps[kLast]);
    int64_t from = Max(0, box_.low[kLast] - start);
    int64_t to = Min(run, box_.high[kLast] - start + 1);
    for (int a = 0; a < kLast; ++a) {
      if (!box_.Holds(a, geometry_.axes[a].Fine(Position(row)[a], taps[a]))) to = 0;
    }
    if (from < to) cursor = Advance(fine_.keys, fine_.count, cursor, wanted + from);
    int64_t at = cursor;
    for (int64_t t = 0; t < run; ++t) {
      out[t * pitch] = t >= from && t < to ? Match(fine_.keys, wanted + t, at) : kAbsent;
    }
    return cursor;
  }

  const Geometry& geometry_;
  const FineKeys<kDims>& fine_;
  const SampleBox box_;
  const int64_t* const coords_;
  const int64_t rows_;
  uint64_t corners_[kWalkRows];  // The key of each row's first tap.
  bool interior_[kWalkRows];     // Whether each row's whole window lies in the box.
};

// Fills the table for the coarse rows from `begin` on that `walker` was made for.
template <class AnyWalker>
void FillTaps(const BuildTableArgs& args, const AnyWalker& walker, int64_t fine_count,
              int64_t coarse_count, int64_t begin, int64_t rows, uint32_t* table) {
  const Geometry& geometry = args.geometry;
  const bool all_taps = args.chosen_taps.empty();
  const int64_t taps = args.taps();
  const WindowAxis& last = geometry.axes[geometry.ndim - 1];
  uint32_t found[kMaxRun * kWalkRows];
  int64_t tap = 0;
  while (tap < taps) {
    // A transposed table is indexed by fine rows, so what is found has to be inverted.
    uint32_t* out = geometry.transposed ? found : table + tap * coarse_count + begin;
    const int64_t pitch = geometry.transposed ? kWalkRows : coarse_count;
    const int64_t run =
        all_taps && last.dilation == 1 ? Min(kMaxRun, last.size - tap % last.size) : 1;
    const int64_t first = all_taps ? tap : args.chosen_taps[tap];
    WithCount<kMaxRun>(run, [&](auto length) { walker.template Walk<length>(first, out, pitch); });
    if (geometry.transposed) {
      // One tap never joins two coarse rows to the same fine row, so threads cannot collide here.
      for (int64_t t = 0; t < run; ++t) {
        Invert(found + t * kWalkRows, begin, rows, table + (tap + t) * fine_count, fine_count);
      }
    }
    tap += run;
  }
}

// Fills the table for coarse rows [begin, end), which are of one sample.
template <int kDims>
void FillRows(const BuildTableArgs& args, const FineKeys<kDims>& fine, const Sites& coarse,
              int64_t begin, int64_t end, uint32_t* table) {
  const int64_t rows = end - begin;
  const SampleBox* box = fine.space.OfSample(coarse.Row(begin)[0]);
  if (!box) {
    if (args.geometry.transposed) return;  // That table was filled with kAbsent beforehand.
    for (int64_t tap = 0; tap < args.taps(); ++tap) {
      std::fill_n(table + tap * coarse.count + begin, rows, kAbsent);
    }
  } else if (fine.space.has_keys()) {
    const Walker<kDims> walker(args.geometry, fine, *box, coarse.Row(begin), rows);
    FillTaps(args, walker, fine.count, coarse.count, begin, rows, table);
  } else {
    const RowWalker<kDims> walker{args.geometry, fine.sites, coarse.Row(begin), rows};
    FillTaps(args, walker, fine.count, coarse.count, begin, rows, table);
  }
}

}  // namespace

void BuildTable(Device& device, const BuildTableArgs& args) {
  const Geometry& geometry = args.geometry;
  CheckSites(device, "coords", args.input);
  if (args.target && args.target != &args.input) CheckSites(device, "target", *args.target);
  const Sites output = args.target ? *args.target : FindOutputSites(device, args);
  uint32_t* table = args.allocate_table(output.count).entries;
  if (output.count == 0) return;
  if (geometry.transposed) {
    device.ParallelRanges(
        args.taps() * output.count, StreamGrain(sizeof(uint32_t)),
        [&](int64_t begin, int64_t end) { std::fill(table + begin, table + end, kAbsent); });
  }

  WithCount<kMaxDims>(geometry.ndim, [&](auto dims) {
    const Sites& coarse = geometry.transposed ? args.input : output;
    const FineKeys<dims> fine(device, geometry.transposed ? output : args.input);
    device.ParallelRanges(coarse.count, kWalkRows, [&](int64_t begin, int64_t end) {
      // The rows are cut where the sample changes, which in most tasks it does not.
      while (begin < end) {
        const int64_t sample = coarse.Row(begin)[0];
        int64_t stop = coarse.Row(end - 1)[0] == sample ? end : begin;
        while (stop < end && coarse.Row(stop)[0] == sample) ++stop;
        FillRows(args, fine, coarse, begin, stop, table);
        begin = stop;
      }
    });
  });
}

void ReverseTable(Device& device, const ReverseTableArgs& args) {
  const Table table = args.table;
  const int64_t grain = StreamGrain(sizeof(uint32_t) * (table.inputs + table.outputs));
  device.ParallelRanges(table.taps, grain, [&](int64_t first_tap, int64_t last_tap) {
    for (int64_t tap = first_tap; tap < last_tap; ++tap) {
      uint32_t* reversed = args.reversed.entries + tap * table.inputs;
      std::fill_n(reversed, table.inputs, kAbsent);
      Invert(table.entries + tap * table.outputs, 0, table.outputs, reversed, table.inputs);
    }
  });
}

}  // namespace tfso::cpu
