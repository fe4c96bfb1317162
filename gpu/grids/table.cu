#include "cc/core/grids/table.h"
#include "gpu/grids/grid.cuh"
#include "gpu/grids/output_sites.cuh"
#include "gpu/grids/search.cuh"
#include "gpu/grids/tiled_table.h"

namespace tfso::gpu {
namespace {

// Waits once, for both sets of sites.
void CheckInputAndTarget(Device& device, const BuildTableArgs& args) {
  if (args.input.count == 0 && args.target->count == 0) return;
  struct Report {
    int64_t bad_input, bad_target;
  };
  Report* report = NewReport<Report>(device);
  FindBadRow(device, args.input, &report->bad_input);
  if (args.target != &args.input) FindBadRow(device, *args.target, &report->bad_target);
  const Report found = Fetch(device, report);
  RefuseIfBad(device, "coords", args.input, found.bad_input);
  RefuseIfBad(device, "target", *args.target, found.bad_target);
}

// A thread takes one coarse row, and one run of taps along the last axis. Each search in a run
// starts where the one before ended.
void FillTable(Device& device, const BuildTableArgs& args, Sites fine, Sites coarse,
               uint32_t* table) {
  const Geometry geometry = args.geometry;
  const int64_t* chosen =
      args.chosen_taps.empty() ? nullptr : device.Upload(args.chosen_taps.data(), args.taps());
  const int64_t run = chosen ? 1 : geometry.axes[geometry.ndim - 1].size;
  // A transposed table has a column for each fine row, of which the search visits only some.
  if (geometry.transposed) device.Fill(table, 0xff, args.taps() * fine.count * sizeof(uint32_t));
  const double fine_per_coarse = double(fine.count) / Max(1, coarse.count);
  ForEach(device, args.taps() / run * coarse.count, [=] __device__(int64_t i) {
    const Division at(i, coarse.count);
    const int64_t row = at.remainder;
    const Cell window = CellAt(coarse, row);
    int64_t found = int64_t(row * fine_per_coarse);
    for (int64_t tap = at.quotient * run; tap < (at.quotient + 1) * run; ++tap) {
      const Cell wanted =
          FineCell(geometry, window, TapNumbered(geometry, int(chosen ? chosen[tap] : tap)));
      const auto order = [&](int64_t k) { return Compare(CellAt(fine, k), wanted, geometry.ndim); };
      found = PartitionPointNear(found, fine.count, [&](int64_t k) { return order(k) < 0; });
      const bool is_present = found < fine.count && order(found) == 0;
      if (!geometry.transposed) {
        table[tap * coarse.count + row] = is_present ? uint32_t(found) : kAbsent;
      } else if (is_present) {
        table[tap * fine.count + found] = uint32_t(row);
      }
    }
  });
}

}  // namespace

void BuildTable(Device& device, const BuildTableArgs& args) {
  if (args.target && !args.sites_are_checked) CheckInputAndTarget(device, args);
  const Sites output = args.target ? *args.target : FindOutputSites(device, args);
  const NewTable table = args.allocate_table(output.count);
  if (output.count == 0) return;
  if (args.geometry.transposed) {
    FillTable(device, args, output, args.input, table.entries);
  } else {
    FillTable(device, args, args.input, output, table.entries);
  }
  TileTable(device, {table.entries, args.taps(), output.count, args.input.count},
            args.chosen_taps.empty() ? &args.geometry : nullptr, table.order);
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
  TileTable(device, {reversed, table.taps, table.inputs, table.outputs}, nullptr,
            args.reversed.order);
}

}  // namespace tfso::gpu
