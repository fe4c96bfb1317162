// Between sites and the cells of a dense array [batch, *extent, channels].
//
// Cells are numbered in row-major order. In an array [2, 3, 4, channels], position (2, 1) of
// sample 1 is cell (1 * 3 + 2) * 4 + 1 = 21.
#pragma once

#include "cc/core/dtype.h"
#include "cc/core/grids/grid.h"
#include "cc/core/kernel.h"

namespace tfso {

TFSO_SHARED int64_t CellOf(const int64_t* coord, const GridShape& dense) {
  int64_t cell = coord[0];
  for (int a = 0; a < dense.ndim; ++a) cell = cell * dense.extent[a] + coord[1 + a];
  return cell;
}

// Compares magnitudes with a threshold by their bits. Without the sign, those sort as the numbers
// do, and comparing integers stays exact on a thread that flushes subnormals to zero.
template <class T>
struct Threshold {
  using Bits = std::conditional_t<sizeof(T) == 8, int64_t,
                                  std::conditional_t<sizeof(T) == 4, int32_t, int16_t>>;
  static constexpr Bits kMagnitude = Bits(~uint64_t{0} >> (65 - 8 * sizeof(T)));

  Bits level;  // Negative for a negative threshold, which every number is then above.
  Bits infinity = BitCast<Bits>(T(__builtin_inff()));

  explicit Threshold(const void* value) : level(BitCast<Bits>(*static_cast<const T*>(value))) {
    TFSO_REQUIRE((level & kMagnitude) <= infinity, "`threshold` must be a number, but is NaN.");
    if ((level & kMagnitude) == 0) level = 0;  // -0 is not negative.
  }

  // Whether any of the values has a magnitude above the threshold. NaN does not count.
  TFSO_SHARED bool IsExceeded(const T* values, int64_t count) const {
    Bits any = 0;
    for (int64_t i = 0; i < count; ++i) {
      Bits bits;
      memcpy(&bits, values + i, sizeof(bits));
      // Bitwise, so that the loop has no branch and vectorises.
      any |= (Bits(bits & kMagnitude) > level) & (Bits(bits & kMagnitude) <= infinity);
    }
    return any;
  }
};

struct FromDenseArgs {
  DType dtype;
  const void* values;  // [cells, channels], with at least one value.
  int64_t cells, channels;
  GridShape dense, output;
  int64_t offset[kMaxDims];
  const void* threshold;  // One value of `dtype`, in host memory.

  // Writes a cell's sample index and moved position, and returns whether the output holds it.
  TFSO_SHARED bool Locate(int64_t cell, int64_t* coord) const {
    for (int a = dense.ndim - 1; a >= 0; --a) {
      const Division at(cell, dense.extent[a]);
      coord[1 + a] = at.remainder + offset[a];
      cell = at.quotient;
    }
    coord[0] = cell;
    return output.Holds(coord);
  }
};

// Keeps the cells that have a magnitude above the threshold and that the output holds. The `rows`
// of the result are those cells. A GPU waits once.
TFSO_KERNEL(KeptSites FromDense(Device& device, const FromDenseArgs& args,
                                const AllocateKept& allocate));

// Each site's cell in a dense array of `sites.shape`. Refuses a site outside it. A GPU waits once.
TFSO_KERNEL(void FindCells(Device& device, const Sites& sites, int64_t* cells));

// `coord` is in host memory.
[[noreturn]] inline void RefuseOutsideDense(const int64_t* coord, const GridShape& dense) {
  Refuse("Every site must lie in the dense array's `extent` ", Tuple(dense.extent, dense.ndim),
         " and batch size ", dense.batch, ", but sample ", coord[0], " has position ",
         Tuple(coord + 1, dense.ndim), ". Prune it, or voxelize with `bounds`.");
}

}  // namespace tfso
