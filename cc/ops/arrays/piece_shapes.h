// The shape rules of Concat, Split and Unpack, which their XLA kernels share.
#pragma once

#include "cc/ops/shape.h"

namespace tfso::ops {

inline int CheckedAxis(int64_t axis, int rank) {
  TFSO_REQUIRE(rank > 0, "A scalar has no `axis` to join or cut along.");
  TFSO_REQUIRE(axis >= -rank && axis < rank, "`axis` must be in [", -rank, ", ", rank,
               ") for a tensor of rank ", rank, ", but is ", axis, ".");
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

// `shape_of(i)` is the shape of each of `count` values.
template <class ShapeOfValue>
Shape JoinedShape(int count, int axis, ShapeOfValue&& shape_of) {
  const Shape& first = shape_of(0);
  int64_t total = first[axis];
  for (int i = 1; i < count; ++i) {
    const Shape& piece = shape_of(i);
    bool fits = piece.rank() == first.rank();
    for (int a = 0; fits && a < first.rank(); ++a) fits = a == axis || piece[a] == first[a];
    TFSO_REQUIRE(fits, "`values` must have the same shape except along axis ", axis,
                 ", but values[0] has ", first.Text(), " and values[", i, "] has ", piece.Text(),
                 ".");
    const bool overflows = __builtin_add_overflow(total, piece[axis], &total);
    TFSO_REQUIRE(!overflows, "The sizes of `values` along axis ", axis,
                 " must sum to less than 2^63, but overflow at values[", i, "].");
  }
  return first.With(axis, total);
}

inline void RequireSplitSizes(const std::vector<int64_t>& sizes, size_t count, int64_t total) {
  // Counting down, and staying at -1 after a fault, cannot overflow as a sum could.
  int64_t left = total;
  for (int64_t size : sizes) left = size < 0 || left < 0 ? -1 : left - size;
  TFSO_REQUIRE(sizes.size() == count && left == 0, "`sizes` must be ", count,
               " numbers of at least 0 that sum to ", total, ", but are ",
               Tuple(sizes.data(), sizes.size()), ".");
}

inline Shape UnpackedShape(const Shape& shape, int axis, int count) {
  TFSO_REQUIRE(shape[axis] == count, "`num` must be the size of axis ", axis,
               " of `value`, which has shape ", shape.Text(), ", but is ", count, ".");
  return shape.Without(axis);
}

}  // namespace tfso::ops
