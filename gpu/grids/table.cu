// The host waits once, for the count of output sites and any fault. Until then, kernels that index
// by a site first make sure that no row was found bad.
#include "cc/core/grids/table.h"
#include "gpu/grids/grid.cuh"
#include "gpu/grids/keys.cuh"
#include "gpu/sort.h"

namespace tfso::gpu {
namespace {

struct Report {
  int64_t bad_input, bad_target, distant_row;
  uint64_t fine_cells, output_cells, outputs;

  TFSO_SHARED bool clean() const { return bad_input == kNoFault && bad_target == kNoFault; }
};

// Sorted keys of every output that an input reaches, repeats included. The host must know their
// number in advance, so it is an upper bound, padded with a key above all others.
struct Candidates {
  KeySpace space;
  const uint64_t *keys, *distinct;
  int64_t count;
};

// Enough bits for every key and one above them. The bounding boxes stay on the device, so the host
// can only go by the shape, and for an unbounded one must assume nearly all bits.
int KeyBits(const GridShape& shape) {
  double cells = shape.batch;
  for (int a = 0; a < shape.ndim; ++a) {
    cells *= shape.extent[a] == kUnbounded ? 0x1p32 : shape.extent[a];
  }
  return cells < 0x1p61 ? BitWidth(static_cast<uint64_t>(cells)) + 1 : 63;
}

Candidates FindCandidates(Device& device, Geometry geometry, Sites input, Report* report) {
  const int ndim = geometry.ndim;
  const KeySpace space = MakeKeySpace(
      device, ndim, SlotsOf(input), input.count, [=] __device__(int64_t row, SampleBox& box) {
        if (!report->clean()) return false;
        bool fits = true;
        box.sample = input.Row(row)[0];
        for (int a = 0; a < ndim; ++a) {
          const Progression reached = geometry.Reached(a, input.Row(row)[1 + a]);
          if (reached.count <= 0) return false;
          box.low[a] = reached.first;
          box.high[a] = reached.last();
          if (!reached.FitsInt32()) fits = false;
        }
        if (!fits) Lower(&report->distant_row, row);
        return fits;
      });

  int64_t per_row = 1;
  for (int a = 0; a < ndim; ++a) per_row *= geometry.MostReached(a);
  const int64_t count = input.count * per_row;
  const int bits = KeyBits(geometry.output);
  const uint64_t none = (uint64_t{1} << bits) - 1;
  uint64_t* keys = device.Scratch<uint64_t>(count);
  ForEach(device, count, [=] __device__(int64_t i) {
    keys[i] = none;
    if (!report->clean() || report->distant_row != kNoFault) return;
    const Division at(i, per_row);
    int64_t position[kMaxDims];
    int64_t rest = at.remainder;
    for (int a = 0; a < ndim; ++a) {
      const Progression reached = geometry.Reached(a, input.Row(at.quotient)[1 + a]);
      const Division step(rest, geometry.MostReached(a));
      if (step.remainder >= reached.count) return;
      position[a] = reached.first + reached.step * step.remainder;
      rest = step.quotient;
    }
    keys[i] = space.OfSample(input.Row(at.quotient)[0])->Key(position, ndim);
  });
  const uint64_t* sorted = SortKeys(device, keys, count, bits);
  const uint64_t* distinct = CountDistinct(device, sorted, count, none);
  ForEach(device, 1, [=] __device__(int64_t) {
    report->output_cells = space.cells();
    report->outputs = distinct[count - 1];
  });
  return {space, sorted, distinct, count};
}

void Decode(Device& device, Candidates found, int64_t* coords) {
  ForEach(device, found.count, [=] __device__(int64_t i) {
    if (found.distinct[i] == (i ? found.distinct[i - 1] : 0)) return;
    const int ndim = found.space.ndim;
    found.space.OfKey(found.keys[i])
        .Decode(found.keys[i], ndim, coords + (found.distinct[i] - 1) * (1 + ndim));
  });
}

struct FineKeys {
  KeySpace space;
  const uint64_t* keys;
  int64_t count;
};

FineKeys KeysOf(Device& device, Sites fine, Report* report) {
  const int ndim = fine.shape.ndim;
  const KeySpace space = MakeKeySpace(device, ndim, SlotsOf(fine), fine.count,
                                      [=] __device__(int64_t row, SampleBox& box) {
                                        if (!report->clean()) return false;
                                        SetToSite(box, fine.Row(row), ndim);
                                        return true;
                                      });
  uint64_t* keys = device.Scratch<uint64_t>(fine.count);
  ForEach(device, fine.count, [=] __device__(int64_t row) {
    if (report->clean()) keys[row] = space.OfSample(fine.Row(row)[0])->Key(fine.Row(row) + 1, ndim);
    if (row == 0) report->fine_cells = space.cells();
  });
  return {space, keys, fine.count};
}

// A thread takes one coarse row and one column of taps along the last axis. Undilated, their keys
// are consecutive and share one binary search.
void FillTable(Device& device, const BuildTableArgs& args, FineKeys fine, Sites coarse,
               uint32_t* table) {
  const Geometry geometry = args.geometry;
  const int last = geometry.ndim - 1;
  const int64_t* chosen =
      args.chosen_taps.empty() ? nullptr : device.Upload(args.chosen_taps.data(), args.taps());
  const int64_t run = !chosen && geometry.axes[last].dilation == 1 ? geometry.axes[last].size : 1;
  ForEach(device, args.taps() / run * coarse.count, [=] __device__(int64_t i) {
    const Division at(i, coarse.count);
    const int64_t row = at.remainder;
    const int64_t first_tap = at.quotient * run;
    const SampleBox* box = fine.space.OfSample(coarse.Row(row)[0]);
    if (!box) return;
    int64_t position[kMaxDims] = {};
    int64_t rest = chosen ? chosen[first_tap] : first_tap;
    for (int a = last; a >= 0; --a) {
      const Division tap(rest, geometry.axes[a].size);
      position[a] = geometry.axes[a].Fine(coarse.Row(row)[1 + a], tap.remainder);
      if (a < last && !box->Holds(a, position[a])) return;
      rest = tap.quotient;
    }
    const int64_t from = Max(0, box->low[last] - position[last]);
    const int64_t to = Min(run, box->high[last] - position[last] + 1);
    if (from >= to) return;
    const uint64_t wanted = box->Key(position, last + 1);
    int64_t found =
        PartitionPoint(fine.count, [&](int64_t k) { return fine.keys[k] < wanted + from; });
    for (; found < fine.count && fine.keys[found] < wanted + to; ++found) {
      const int64_t tap = first_tap + int64_t(fine.keys[found] - wanted);
      if (geometry.transposed) {
        table[tap * fine.count + found] = uint32_t(row);
      } else {
        table[tap * coarse.count + row] = uint32_t(found);
      }
    }
  });
}

// Sorts the rows by which taps they have. A block of the convolution then gets rows that are alike,
// and can skip the taps that none of them has.
void OrderRows(Device& device, NewTable table, int64_t taps, int64_t rows) {
  uint32_t* masks = device.Scratch<uint32_t>(rows);
  uint32_t* indices = device.Scratch<uint32_t>(rows);
  ForEach(device, rows, [=] __device__(int64_t row) {
    uint32_t mask = 0;
    for (int64_t tap = 0; tap < taps; ++tap) {
      if (table.entries[tap * rows + row] != kAbsent) mask |= 1u << (tap % 32);
    }
    masks[row] = mask;
    indices[row] = uint32_t(row);
  });
  Sort(device, masks, indices, rows, Min(taps, 32), table.order);
}

void RefuseFaults(Device& device, const BuildTableArgs& args, const Report& found) {
  RefuseIfBad(device, "coords", args.input, found.bad_input);
  if (args.target) RefuseIfBad(device, "target", *args.target, found.bad_target);
  if (found.distant_row != kNoFault) {
    const auto row = FetchRow(device, args.input.coords, found.distant_row, 1 + args.geometry.ndim);
    for (int a = 0; a < args.geometry.ndim; ++a) {
      RequireInt32(args.geometry.Reached(a, row[1 + a]), a);
    }
  }
  // A count that no kernel wrote is still kNoFault.
  if (found.fine_cells == kMaxCells || found.output_cells == kMaxCells) RefuseTooManyCells();
}

}  // namespace

void BuildTable(Device& device, const BuildTableArgs& args) {
  const Geometry& geometry = args.geometry;
  Sites output = args.target ? *args.target : Sites{nullptr, 0, geometry.output};
  if (args.input.count == 0 && output.count == 0) {
    if (!args.target) args.allocate_coords(0);
    args.allocate_table(0);
    return;
  }
  Report* report = NewReport<Report>(device);
  FindBadRow(device, args.input, &report->bad_input);
  if (args.target && args.target != &args.input) FindBadRow(device, output, &report->bad_target);

  const bool fine_is_known = !geometry.transposed || args.target;
  FineKeys fine{};
  Candidates candidates{};
  if (fine_is_known) fine = KeysOf(device, geometry.transposed ? output : args.input, report);
  if (!args.target) candidates = FindCandidates(device, geometry, args.input, report);
  const Report found = Fetch(device, report);
  RefuseFaults(device, args, found);

  if (!args.target) {
    RequireSiteCount(found.outputs);
    int64_t* coords = args.allocate_coords(found.outputs);
    Decode(device, candidates, coords);
    output = {coords, static_cast<int64_t>(found.outputs), geometry.output};
  }
  const NewTable table = args.allocate_table(output.count);
  if (output.count == 0) return;
  if (!fine_is_known) fine = KeysOf(device, output, report);
  device.Fill(table.entries, 0xff, args.taps() * output.count * sizeof(uint32_t));
  FillTable(device, args, fine, geometry.transposed ? args.input : output, table.entries);
  OrderRows(device, table, args.taps(), output.count);
}

void ReverseTable(Device& device, const ReverseTableArgs& args) {
  const Table table = args.table;
  if (table.inputs == 0) return;
  uint32_t* reversed = args.reversed.entries;
  device.Fill(reversed, 0xff, table.taps * table.inputs * sizeof(uint32_t));
  ForEach(device, table.taps * table.outputs, [=] __device__(int64_t i) {
    const Division at(i, table.outputs);
    // The maximum makes the last reader stand. It is signed, so that kAbsent is -1, below every
    // row.
    if (table.entries[i] < table.inputs) {
      atomicMax(reinterpret_cast<int*>(reversed) + at.quotient * table.inputs + table.entries[i],
                int(at.remainder));
    }
  });
  OrderRows(device, args.reversed, table.taps, table.inputs);
}

}  // namespace tfso::gpu
