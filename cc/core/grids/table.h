// The neighbour table that convolutions and poolings consume. A tap is one cell of the window.
//
// On one axis, take sites at 2, 3 and 7 (rows 0, 1, 2) as both input and output, and a centred
// window of size 3. With - for kAbsent, the table is:
//
//   tap 0, to the left:   -  0  -
//   tap 1, the centre:    0  1  2
//   tap 2, to the right:  1  -  -
#pragma once

#include <cstdint>
#include <functional>

#include "cc/core/grids/geometry.h"
#include "cc/core/grids/grid.h"
#include "cc/core/kernel.h"

namespace tfso {

// Consumers take any entry that is not an input row as absent, so no table can make them read
// out of bounds.
constexpr uint32_t kAbsent = UINT32_MAX;

struct Table {
  const uint32_t* entries;  // [taps, outputs]: the input row that a tap of an output row reads.
  int64_t taps, outputs, inputs;
};

struct NewTable {
  uint32_t* entries;
  uint32_t* order;  // Empty on the CPU. gpu/grids/tiled_table.h has its form on a GPU.
};

struct BuildTableArgs {
  Geometry geometry;
  Sites input;
  const Sites* target;  // Null when the output sites are to be found.
  AllocateCoords allocate_coords;
  std::function<NewTable(int64_t outputs)> allocate_table;
  std::vector<int64_t> chosen_taps;  // The window's taps that the table has. Empty for all.
  // The caller knows that the input and the target keep the rules, so a kernel may skip its check.
  // If they do not, the table may be wrong, but nothing is read or written out of bounds.
  bool sites_are_checked = false;

  int64_t taps() const { return chosen_taps.empty() ? geometry.taps : chosen_taps.size(); }
};

// Checks the sites, finds the output's unless there is a target, and fills the table. A GPU waits
// once, or not at all if there is a target and the sites are already checked.
TFSO_KERNEL(void BuildTable(Device& device, const BuildTableArgs& args));

struct ReverseTableArgs {
  Table table;
  NewTable reversed;  // [taps, inputs]. Where a tap reads an input twice, the last reader stands.
};

// The same pairs of rows, with input and output exchanged.
TFSO_KERNEL(void ReverseTable(Device& device, const ReverseTableArgs& args));

inline void RequireInt32(const Progression& reached, int axis) {
  TFSO_REQUIRE(reached.FitsInt32(), "Positions must be within int32, but the output reaches ",
               reached.first < INT32_MIN ? reached.first : reached.last(), " along axis ", axis,
               ".");
}

}  // namespace tfso
