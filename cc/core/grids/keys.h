// Sites as 64-bit keys. Each sample's bounding box is numbered in row-major order, after the boxes
// of the samples before it, so keys sort as rows do and a step along an axis is an addition.
//
// With boxes x in [10, 11], y in [0, 2] for sample 0, the site (0, 11, 1) has key 1 * 3 + 1 = 4,
// and the next sample starts at key 6.
//
// One stray point far from a cloud can give the boxes kMaxCells or more. There are then no keys,
// and each kernel works on the rows themselves, which is slower.
#pragma once

#include <cstdint>

#include "cc/core/grids/grid.h"
#include "cc/core/integers.h"

namespace tfso {

constexpr uint64_t kMaxCells = uint64_t{1} << 62;

struct SampleBox {
  int64_t sample;
  int64_t low[kMaxDims], high[kMaxDims];  // Inclusive.
  uint64_t first_key;

  TFSO_SHARED static SampleBox Empty(int64_t sample) {
    SampleBox box{};
    box.sample = sample;
    for (int a = 0; a < kMaxDims; ++a) {
      box.low[a] = INT64_MAX;
      box.high[a] = INT64_MIN;
    }
    return box;
  }

  TFSO_SHARED void Include(int axis, int64_t lowest, int64_t highest) {
    low[axis] = Min(low[axis], lowest);
    high[axis] = Max(high[axis], highest);
  }

  template <class Int>
  TFSO_SHARED void IncludePosition(const Int* position, int ndim) {
    for (int a = 0; a < ndim; ++a) Include(a, position[a], position[a]);
  }

  TFSO_SHARED bool Holds(int axis, int64_t position) const {
    return (position >= low[axis]) && (position <= high[axis]);
  }

  TFSO_SHARED uint64_t Length(int axis) const { return high[axis] - low[axis] + 1; }

  // At most kMaxCells, however large the box is.
  TFSO_SHARED uint64_t Cells(int ndim) const {
    uint64_t cells = 1;
    for (int a = 0; a < ndim; ++a) {
      cells = Length(a) > kMaxCells / cells ? kMaxCells : cells * Length(a);
    }
    return cells;
  }

  // The key is linear in the position, modulo 2^64. So a caller may take the key of a position
  // outside the box, add an offset that leads inside, and get the right key there.
  template <class Int>
  TFSO_SHARED uint64_t Key(const Int* position, int ndim) const {
    uint64_t key = 0;
    for (int a = 0; a < ndim; ++a) key = key * Length(a) + uint64_t(position[a] - low[a]);
    return first_key + key;
  }

  // Writes the sample index and position of a key in this box.
  TFSO_SHARED void Decode(uint64_t key, int ndim, int64_t* row) const {
    int64_t cell = key - first_key;
    for (int a = ndim - 1; a > 0; --a) {
      const Division at(cell, Length(a));
      row[1 + a] = low[a] + at.remainder;
      cell = at.quotient;
    }
    row[1] = low[0] + cell;
    row[0] = sample;
  }
};

}  // namespace tfso
