// Finds the sites that a window reaches, in sorted order, without a sort.
//
// Several pairs of a tap and an input row may reach one output. The pair with the lowest tap is
// that output's owner. For one tap, later rows reach later outputs. So the outputs before a given
// one are counted by adding, over the taps, the owners among the rows that reach earlier cells.
//
// With a window of size 3 and stride 2, inputs at 1, 2 and 6 reach these outputs (* marks owners):
//
//   tap 0:   -    1*   3*
//   tap 1:   0*   -    -
//   tap 2:   -    0    2*
//
// Before output 2 come one owner of tap 0, one of tap 1 and none of tap 2, so its row is 2.
#include "gpu/grids/output_sites.cuh"

#include "gpu/grids/grid.cuh"
#include "gpu/grids/search.cuh"
#include "gpu/sort.h"

namespace tfso::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kWordBits = 32;

struct Report {
  uint64_t outputs;
  int64_t bad_row;
  int64_t distant_row;  // The first that reaches beyond int32.
};

// A bit for each pair, tap after tap, with each tap padded to whole words.
struct Owners {
  Geometry geometry;
  Sites input;
  int64_t words_per_tap;
  uint32_t* words;
  uint64_t* totals;  // For each word, the owners in it and in all before it.
  Report* report;    // Its first field is the last of `totals`, so that one download brings all.

  TFSO_SHARED int64_t word_count() const { return geometry.taps * words_per_tap; }

  // The output that a row reaches through a tap. False if there is none within the shape.
  __device__ bool Reach(int64_t row, const Tap& tap, Cell& output) const {
    output = CellAt(input, row);
    bool exists = true;
    ForAxes(geometry.ndim, [&](int a) {
      const WindowAxis& axis = geometry.axes[a];
      int64_t& position = output.position[a];
      if (geometry.transposed) {
        position = axis.Fine(position, tap.along[a]);
      } else {
        const int64_t coarse = FloorDiv(position - axis.Fine(0, tap.along[a]), axis.stride);
        exists = exists && axis.Fine(coarse, tap.along[a]) == position;
        position = coarse;
      }
      exists =
          exists && position >= geometry.output.Lowest(a) && position <= geometry.output.Highest(a);
    });
    return exists;
  }

  // Whether a row, through a tap, leads to a cell before, at or after `output`.
  __device__ int Order(int64_t row, const Tap& tap, const Cell& output) const {
    const Cell own = CellAt(input, row);
    return geometry.transposed ? Compare(FineCell(geometry, own, tap), output, geometry.ndim)
                               : Compare(own, FineCell(geometry, output, tap), geometry.ndim);
  }

  __device__ int64_t RowsBefore(const Cell& output, const Tap& tap, int64_t guess) const {
    return PartitionPointNear(guess, input.count,
                              [&](int64_t row) { return Order(row, tap, output) < 0; });
  }

  __device__ bool IsOwner(int64_t row, int tap_number) const {
    Cell output;
    if (!Reach(row, TapNumbered(geometry, tap_number), output)) return false;
    for (int lower = tap_number - 1; lower >= 0; --lower) {
      const Tap tap = TapNumbered(geometry, lower);
      row = RowsBefore(output, tap, row);
      if (row < input.count && Order(row, tap, output) == 0) return false;
    }
    return true;
  }

  __device__ uint64_t TotalBefore(int64_t word) const { return word > 0 ? totals[word - 1] : 0; }

  __device__ int64_t OwnersAmongFirst(int64_t rows, int tap_number) const {
    const int64_t first_word = tap_number * words_per_tap;
    const int64_t word = first_word + rows / kWordBits;
    const int bits = rows % kWordBits;
    const int in_word = bits > 0 ? __popc(words[word] & ((1u << bits) - 1)) : 0;
    return TotalBefore(word) - TotalBefore(first_word) + in_word;
  }
};

__device__ bool ReachesBeyondInt32(const Geometry& geometry, const int64_t* coord) {
  bool fits = true;
  for (int a = 0; a < geometry.ndim; ++a) {
    const Progression reached = geometry.Reached(a, coord[1 + a]);
    if (reached.count <= 0) return false;
    fits = fits && reached.FitsInt32();
  }
  return !fits;
}

// A thread for each pair. Those of tap 0 also check the rows.
__global__ void __launch_bounds__(kThreads) MarkOwners(Owners owners) {
  const int64_t word = (int64_t{blockIdx.x} * kThreads + threadIdx.x) / kWordBits;
  if (word >= owners.word_count()) return;
  const Division at(word, owners.words_per_tap);
  const int64_t row = at.remainder * kWordBits + threadIdx.x % kWordBits;
  const Sites& input = owners.input;
  if (at.quotient == 0 && row < input.count) {
    if (!input.KeepsRules(row)) {
      Lower(&owners.report->bad_row, row);
    } else if (ReachesBeyondInt32(owners.geometry, input.Row(row))) {
      Lower(&owners.report->distant_row, row);
    }
  }
  const bool is_owner = row < input.count && owners.IsOwner(row, int(at.quotient));
  const uint32_t bits = __ballot_sync(~0u, is_owner);
  if (threadIdx.x % kWordBits != 0) return;
  owners.words[word] = bits;
  owners.totals[word] = __popc(bits);
}

// A thread for each owner.
void WriteOutputs(Device& device, const Owners& given, int64_t count, int64_t* coords) {
  const Owners owners = given;
  ForEach(device, count, [=] __device__(int64_t i) {
    const Geometry& geometry = owners.geometry;
    const int64_t word = PartitionPoint(owners.word_count(),
                                        [&](int64_t w) { return owners.totals[w] <= uint64_t(i); });
    uint32_t bits = owners.words[word];
    for (int64_t earlier = owners.TotalBefore(word); earlier < i; ++earlier) bits &= bits - 1;
    const Division at(word, owners.words_per_tap);
    int64_t row = at.remainder * kWordBits + __ffs(bits) - 1;
    Cell output;
    owners.Reach(row, TapNumbered(geometry, int(at.quotient)), output);

    int64_t outputs_before = 0;
    for (int tap = 0; tap < geometry.taps; ++tap) {
      row = owners.RowsBefore(output, TapNumbered(geometry, tap), row);
      outputs_before += owners.OwnersAmongFirst(row, tap);
    }
    int64_t* coord = coords + outputs_before * (1 + geometry.ndim);
    coord[0] = output.sample;
    ForAxes(geometry.ndim, [&](int a) { coord[1 + a] = output.position[a]; });
  });
}

void RefuseFaults(Device& device, const BuildTableArgs& args, const Report& found) {
  RefuseIfBad(device, "coords", args.input, found.bad_row);
  if (found.distant_row != kNoFault) {
    const int ndim = args.geometry.ndim;
    const auto row = FetchRow(device, args.input.coords, found.distant_row, 1 + ndim);
    for (int a = 0; a < ndim; ++a) RequireInt32(args.geometry.Reached(a, row[1 + a]), a);
  }
  RequireSiteCount(found.outputs);
}

}  // namespace

Sites FindOutputSites(Device& device, const BuildTableArgs& args) {
  if (args.input.count == 0) return {args.allocate_coords(0), 0, args.geometry.output};
  Owners owners{args.geometry, args.input, CeilDiv(args.input.count, kWordBits), {}, {}, {}};
  const int64_t words = owners.word_count();
  owners.words = device.Scratch<uint32_t>(words);
  owners.totals = device.Scratch<uint64_t>(words - 1 + sizeof(Report) / sizeof(uint64_t));
  owners.report = reinterpret_cast<Report*>(owners.totals + words - 1);
  device.Fill(owners.report, kNoFaultByte, sizeof(Report));
  Launch(device, MarkOwners, CeilDiv(words * kWordBits, kThreads), kThreads, owners);
  Accumulate(device, owners.totals, words);

  const Report found = Fetch(device, owners.report);
  RefuseFaults(device, args, found);
  int64_t* coords = args.allocate_coords(found.outputs);
  WriteOutputs(device, owners, found.outputs, coords);
  return {coords, static_cast<int64_t>(found.outputs), args.geometry.output};
}

}  // namespace tfso::gpu
