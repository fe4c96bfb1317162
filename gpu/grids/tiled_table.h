// What a GPU keeps in a table's `order`: the table again, in the forms that convolutions read.
//
// The convolution works on tiles of rows, and skips the taps that a strip of 16 rows lacks. Rows
// are sorted so that those with the same taps share a strip. The kernel's gradient works on one tap
// at a time, and wants a list of the rows that have it.
//
// `order` is an op's input, and so may hold anything. Readers check each row number that they find.
#pragma once

#include <cstdint>

#include "cc/core/grids/table.h"
#include "cc/core/integers.h"
#include "gpu/device.h"

namespace tfso::gpu {

constexpr int kTileRows = 128;
constexpr int kStripRows = 16;
constexpr int kStrips = kTileRows / kStripRows;
constexpr int kTapsInMask = 32;
// The most taps that a convolution reads at once. Absent taps pad a tile to a multiple of this.
constexpr int kMostTapsInStep = 4;

// Says where each part lies. `Word` is uint32_t for the writer, and const for readers.
template <class Word>
struct TiledTableOf {
  Word* words;  // Aligned to 16 bytes.
  int64_t taps, outputs;

  TFSO_SHARED int64_t tiles() const { return (outputs + kTileRows - 1) / kTileRows; }
  TFSO_SHARED int64_t masks_in_strip() const { return (taps + kTapsInMask - 1) / kTapsInMask; }
  TFSO_SHARED int64_t padded_taps() const {
    return (taps + kMostTapsInStep - 1) / kMostTapsInStep * kMostTapsInStep;
  }

  // [kTileRows]: the tile's output rows. kAbsent fills up the last tile.
  TFSO_SHARED Word* Rows(int64_t tile) const { return words + tile * tile_size(); }
  // [masks_in_strip, kStrips]: a bit for each tap that some row of the strip has.
  TFSO_SHARED Word* Masks(int64_t tile) const { return Rows(tile) + kTileRows; }
  // [padded_taps, kTileRows]: the input rows, each at EntryPlace.
  TFSO_SHARED Word* Entries(int64_t tile) const { return Masks(tile) + masks_in_strip() * kStrips; }
  // [taps]: how many output rows have each tap.
  TFSO_SHARED Word* PairCounts() const { return Rows(tiles()); }
  // The output rows that have a tap, in rising order. There is room for all rows.
  TFSO_SHARED Word* PairedRows(int64_t tap) const { return PairCounts() + taps + tap * outputs; }

  TFSO_SHARED int64_t tile_size() const {
    return kTileRows + masks_in_strip() * kStrips + padded_taps() * kTileRows;
  }
  int64_t size() const { return outputs == 0 ? 0 : tiles() * tile_size() + taps + taps * outputs; }
};

using TiledTable = TiledTableOf<const uint32_t>;

// A thread of the convolution copies rows r, r + 8, r + 16 and r + 24 of its warp's 32. This puts
// their entries side by side, so that it can read them at once.
TFSO_SHARED int EntryPlace(int row_in_tile) {
  const int in_warp = row_in_tile % 32;
  return row_in_tile - in_warp + in_warp % 8 * 4 + in_warp / 8;
}

// A mask of the first `count` taps. Any count will do.
TFSO_SHARED uint32_t LowBits(int count) {
  if (count <= 0) return 0;
  return count >= kTapsInMask ? ~0u : (1u << count) - 1;
}

// Fills `order`, which has TiledTable::size words. `window` is null if it is not known. It only
// helps to sort the rows, and no sum depends on their order.
void TileTable(Device& device, const Table& table, const Geometry* window, uint32_t* order);

// The given `order`, or if that is null, as for a table from the CPU, a new one in scratch memory.
TiledTable TiledFormOf(Device& device, const Table& table, const uint32_t* order);

}  // namespace tfso::gpu
