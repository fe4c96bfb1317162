// The sites of a grid, which are its active cells, and the rules that they keep.
//
// A row of `coords`, called a `coord`, is a sample index and then a position. Rows must lie in the
// shape, be sorted and be unique. With batch 2 and extents (4, 4), the rows (0, 1, 3), (0, 2, 0),
// (1, 0, 0) keep the rules. Swapping two of them, or adding (1, 4, 0), breaks one.
#pragma once

#include <cstdint>
#include <functional>

#include "cc/core/errors.h"
#include "cc/core/integers.h"
#include "cc/core/kernel.h"

namespace tfso {

constexpr int kMaxDims = 6;
constexpr int64_t kMaxSites = INT32_MAX;
constexpr int64_t kUnbounded = -1;

struct GridShape {
  int ndim;
  int64_t batch;
  int64_t extent[kMaxDims];

  TFSO_SHARED int64_t Lowest(int axis) const { return extent[axis] == kUnbounded ? INT32_MIN : 0; }
  TFSO_SHARED int64_t Highest(int axis) const {
    return extent[axis] == kUnbounded ? INT32_MAX : extent[axis] - 1;
  }
  TFSO_SHARED bool Holds(const int64_t* row) const {
    // `&=` has no branch, which matters in the loops that check every row.
    bool inside = row[0] >= 0 && row[0] < batch;
    for (int a = 0; a < ndim; ++a) inside &= row[1 + a] >= Lowest(a) && row[1 + a] <= Highest(a);
    return inside;
  }
};

// Negative, zero or positive, as site `a` sorts before, with or after site `b`.
TFSO_SHARED int CompareSites(const int64_t* a, const int64_t* b, int ndim) {
  int order = 0;
  // Each column adds -1, 0 or 1, with more weight than all later ones together. Stopping at the
  // first column that differs would be a branch that a merge of two grids mispredicts half the
  // time.
  for (int c = 0; c <= ndim; ++c) order = 2 * order + (a[c] > b[c]) - (a[c] < b[c]);
  return order;
}

struct Sites {
  const int64_t* coords;  // [count, 1 + ndim], not yet known to keep the rules.
  int64_t count;
  GridShape shape;

  TFSO_SHARED const int64_t* Row(int64_t row) const { return coords + row * (1 + shape.ndim); }

  // Whether a row lies in the shape and sorts strictly after the row above it.
  TFSO_SHARED bool KeepsRules(int64_t row) const {
    const bool after = row == 0 || CompareSites(Row(row), Row(row - 1), shape.ndim) > 0;
    return after && shape.Holds(Row(row));
  }

  // How many rows sort before `coord`.
  TFSO_SHARED int64_t RowsBefore(const int64_t* coord) const {
    return PartitionPoint(
        count, [&](int64_t row) { return CompareSites(Row(row), coord, shape.ndim) < 0; });
  }
};

// Returns the `coords` output for a count of sites that the kernel has just found.
using AllocateCoords = std::function<int64_t*(int64_t count)>;

// The sites that a kernel kept, and the input row that each came from.
struct KeptSites {
  int64_t count;
  int64_t *coords, *rows;
};
using AllocateKept = std::function<KeptSites(int64_t count)>;

// Refuses the first row that breaks a rule, calling the tensor `name`. A GPU waits once.
TFSO_KERNEL(void CheckSites(Device& device, const char* name, const Sites& sites));

// Refuses the first row that differs. The two have equally many. A GPU waits once.
TFSO_KERNEL(void CheckSameSites(Device& device, const Sites& first, const Sites& other));

// Each throws InvalidArgument. `values` and `above` are rows in host memory.
[[noreturn]] void RefuseOutside(const char* name, int64_t row, const int64_t* values,
                                const GridShape& shape);
[[noreturn]] void RefuseGridRow(const char* name, int64_t row, const int64_t* values,
                                const int64_t* above, const GridShape& shape);
[[noreturn]] void RefuseUnequalSites(int64_t row, const int64_t* first, const int64_t* other,
                                     int ndim);
void RequireSiteCount(int64_t count);

}  // namespace tfso
