// From indices that count within each sample to rows of the whole batch.
//
// With samples of 3 and 2 points, the indices 2, -1 of the first and 0, 1 of the second become the
// rows 2, -1, 3, 4.
#pragma once

#include "cc/core/errors.h"
#include "cc/core/kernel.h"
#include "cc/core/points/clouds.h"

namespace tfso {

struct PointIndices {
  SampleRows points;
  SampleRows owners;  // The rows of `indices`, with the same samples. There is at least one.
  int64_t in_row;     // At least 1.
  const int64_t* indices;

  static constexpr int64_t kBadRow = -2;

  TFSO_SHARED int64_t count() const { return owners.count * in_row; }
  TFSO_SHARED static int64_t RowOf(int64_t index, int64_t begin, int64_t end) {
    return index == -1 ? -1 : index >= 0 && index < end - begin ? begin + index : kBadRow;
  }
};

// With `refuses`, an index that is neither -1 nor within its sample is an error, for which a GPU
// waits once. Otherwise it counts as -1.
TFSO_KERNEL(void FindPointRows(Device& device, const PointIndices& given, bool refuses,
                               int64_t* rows));

[[noreturn]] inline void RefuseIndex(int64_t entry, int64_t index) {
  Refuse("`indices` must hold -1 or the index of a point in their own sample, but entry ", entry,
         " is ", index, ".");
}

}  // namespace tfso
